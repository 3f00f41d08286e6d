import type { AdoptOptions } from '../inventory/options.js';
import type { Result } from '../inventory/result.js';
import { withRun } from '../inventory/run/run.js';
import type { Target } from '../inventory/run/target.js';
import type { Ref } from '../kube/resource.js';
import { classifyCandidates } from './classify.js';
import { withoutManaged } from './managed.js';
import { adoptMembers } from './migrate.js';

/**
 * Adopts what an operator's earlier version made for `target.owner`. Among `refs`, whatever another controller,
 * tool or inventory holds is skipped, and it is no error if that leaves nothing.
 */
export function adoptForOwner(target: Target, refs: readonly Ref[], options: AdoptOptions): Promise<Result> {
  return withRun(target, options, async (run) => {
    const candidates = refs.map((ref) => ({ ...ref, incidental: true }));
    const classified = await classifyCandidates(run, { candidates });
    return adoptMembers(run, await withoutManaged(run, classified, options), options);
  });
}
