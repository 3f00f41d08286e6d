import { resolveSpelling } from '../inventory/member/spelling.js';
import type { Run } from '../inventory/run/run.js';
import type { Api } from '../kube/read-many.js';
import { InputError } from '../manifest/errors.js';
import { normalize } from '../manifest/normalize.js';
import { textAt, valueAt } from '../manifest/object.js';
import { candidateOf, type AdoptCandidate, type Findings } from './candidate.js';
import { checkedSelector, scanKinds } from './scan.js';
import type { AdoptSource } from './source.js';
import { type LegacyRecord, type RecordReader } from './legacy-record.js';
import { applyset } from './tools/applyset.js';
import { argocd } from './tools/argocd.js';
import { cliUtils } from './tools/cli-utils.js';
import { eunomia } from './tools/eunomia.js';
import { flux } from './tools/flux.js';
import { helm } from './tools/helm.js';
import { kapp } from './tools/kapp.js';
import { kpt } from './tools/kpt.js';
import { untrackedCandidates } from './untracked.js';

const TOOLS = new Map<string, RecordReader>(
  Object.entries({ helm, applyset, 'cli-utils': cliUtils, kpt, flux, argocd, kapp, eunomia }),
);

export function readLegacyRecord(api: Api, from: string, namespace: string): Promise<LegacyRecord> {
  const [, word = '', name = ''] = /^([^:]*):(.+)$/s.exec(from) ?? [];
  const tool = TOOLS.get(word);
  if (tool) return tool(api, name, namespace);
  throw new InputError(
    `${JSON.stringify(from)} is not TOOL:NAME, where TOOL is one of ${[...TOOLS.keys(), 'inventory'].join(', ')}`,
  );
}

/** The candidates of any source that is not another tool's record. */
export async function findCandidates(run: Run, source: AdoptSource): Promise<Findings> {
  const { api, defaultNamespace: namespace } = run;
  if (Array.isArray(source)) {
    return {
      // Only a dump has UIDs.
      candidates: normalize(source).map(({ manifest, uid }) => ({
        ...candidateOf(manifest, namespace),
        ...(uid === undefined ? { manifest } : { incidental: true }),
      })),
    };
  }
  if (valueAt(source, 'untracked') === true) return untrackedCandidates(run);
  const selector = textAt(source, 'selector');
  if (selector !== undefined)
    return scanKinds(api, { selector: checkedSelector(selector), namespaces: [namespace] });

  const names = valueAt(source, 'names');
  if (!Array.isArray(names))
    throw new InputError(
      'adopt takes an array of objects, { names }, { selector }, { from } or { untracked: true }',
    );
  const candidates: AdoptCandidate[] = [];
  for (const name of names) candidates.push(await resolveSpelling(api, String(name), namespace));
  return { candidates };
}
