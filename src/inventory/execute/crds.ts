import type { Catalog } from '../../kube/discovery.js';
import { hasCode } from '../../kube/errors.js';
import type { Ref } from '../../kube/resource.js';
import { poll, sleep } from '../../kube/retry.js';
import { describe } from '../../manifest/identity.js';
import type { Explanation } from '../failure.js';
import { conditionOf } from '../health/rules.js';
import { definedBy } from './resolve.js';
import type { Wanted } from '../member/wanted.js';
import { objectId } from '../result.js';
import type { Run } from '../run/run.js';

const USUAL_MS = 1000;
const LONGEST_MS = 30_000;
// With several API servers, each waits this long before it serves a changed CRD.
const SETTLE_MS = 6000;

/** The CRDs that one run has written. */
export class NewSchemas {
  private readonly writtenAt = new Map<string, number>();

  constructor(private readonly run: Run) {}

  /** Waits until discovery lists each CRD's kinds, and returns those for which it never will. */
  async awaitServed(crds: readonly Wanted[]): Promise<Map<Wanted, Explanation>> {
    const { api, signal, emit } = this.run;
    const unserved = new Map<Wanted, Explanation>();
    const started = performance.now();
    const said = new Set<Wanted>();
    let left = crds;
    await poll(signal, async () => {
      if (left.length === 0) return true;
      const catalog = await api.discovery.refresh(api.client);
      left = left.filter((crd) => !unserved.has(crd) && !isServed(catalog, crd));
      const waited = performance.now() - started;
      for (const crd of waited > USUAL_MS ? left : []) {
        const { ref } = crd;
        const names = conditionOf(await api.client.reader.get(ref, 'whole'), 'NamesAccepted');
        if (names?.status === 'False')
          unserved.set(crd, { reason: 'rejected', message: `it is not served: ${names.message ?? ''}` });
        else if (waited > LONGEST_MS)
          unserved.set(crd, { reason: 'unavailable', message: 'it is not served yet' });
        else if (!said.has(crd))
          emit({ type: 'waiting', message: `${describe(ref)} is not served yet`, object: objectId(ref) });
        said.add(crd);
      }
      return left.length === 0;
    });
    for (const crd of crds) if (!unserved.has(crd)) this.writtenAt.set(crd.ref.name, performance.now());
    return unserved;
  }

  /** Nothing tells when a changed schema has taken effect, so its instances may try again for a moment. */
  async retryWhileSettling<T>({ plural, group }: Ref, write: () => Promise<T>): Promise<T> {
    const until = (this.writtenAt.get(`${plural}.${group}`) ?? -Infinity) + SETTLE_MS;
    for (let ms = 50; ; ms *= 2) {
      try {
        return await write();
      } catch (error) {
        if (!hasCode(error, 400, 404, 422, 500) || performance.now() > until) throw error;
      }
      await sleep(Math.min(ms, 1000), this.run.signal);
    }
  }
}

const isServed = (catalog: Catalog, { manifest }: Wanted): boolean =>
  definedBy(manifest).every(
    ({ group, kind, version, plural }) => catalog.find(group, kind, version)?.plural === plural,
  );
