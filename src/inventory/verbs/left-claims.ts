import type { Client } from '../../kube/client.js';
import type { Endpoint } from '../../kube/resource.js';
import { describe } from '../../manifest/identity.js';
import { listSome } from '../../messages/list.js';
import { listIfAllowed } from '../health/related.js';
import { isNamedAfter, makesClaim, STATEFUL_SETS } from '../member/set-claims.js';
import type { ReadOptions } from '../options.js';
import { IncompleteError, type Change, type Result } from '../result.js';
import { withConnection } from '../run/run.js';
import type { Connection } from '../run/target.js';

const CLAIMS: Endpoint = {
  group: '',
  version: 'v1',
  kind: 'PersistentVolumeClaim',
  plural: 'persistentvolumeclaims',
};
const NAMED = 20;
const TIMEOUT_MS = 10_000;

/** A StatefulSet's claims are no members. This adds what becomes of them to the result of a run that deletes one. */
export async function namingClaims(
  connection: Connection,
  { signal }: ReadOptions,
  running: Promise<Result>,
): Promise<Result> {
  const named = async (result: Result): Promise<Result> => {
    const sets = result.changes.filter(
      ({ action, apiVersion, kind }) =>
        action === 'deleted' && apiVersion === 'apps/v1' && kind === 'StatefulSet',
    );
    if (sets.length === 0) return result;
    const notes = await withConnection(connection, { signal, timeoutMs: TIMEOUT_MS }, ({ client }) =>
      notesOn(client, sets, result.changes),
    ).catch(() => [`any claims of ${listSome(sets.map(describe), NAMED)} could not be looked for`]);
    const notice = [result.notice, ...notes].filter(Boolean).join('\n');
    return notice ? { ...result, notice } : result;
  };
  return running.then(named, async (error: unknown) => {
    if (!(error instanceof IncompleteError)) throw error;
    throw Object.assign(error, { result: await named(error.result) });
  });
}

async function notesOn(client: Client, sets: Change[], changes: readonly Change[]): Promise<string[]> {
  const members = new Set(changes.map(({ uid }) => uid));
  const notes: string[] = [];
  await client.each(new Set(sets.map(({ namespace = '' }) => namespace)), async (namespace) => {
    const [claims, live] = await Promise.all([
      listIfAllowed(client, { endpoint: CLAIMS, namespace, depth: 'metadata' }),
      listIfAllowed(client, { endpoint: STATEFUL_SETS, namespace }),
    ]);
    for (const set of sets.filter((one) => one.namespace === namespace)) {
      const others = live.filter(({ metadata }) => metadata.name !== set.name);
      const own = claims
        .map(({ metadata }) => metadata)
        .filter(({ name, uid }) => isNamedAfter(set.name, name) && !members.has(uid))
        .filter(({ name }) => !others.some((other) => makesClaim(other, name)));
      // With the retention policy Delete, the StatefulSet owns them.
      const going = own.filter(
        (claim) => claim.deletionTimestamp ?? claim.ownerReferences?.some(({ uid }) => uid === set.uid),
      );
      const [lost, left] = [going, own.filter((claim) => !going.includes(claim))].map((some) =>
        listSome(
          some.map(({ name }) => name),
          NAMED,
        ),
      );
      if (lost) notes.push(`${describe(set)} takes its claims with it, and their data: ${lost}`);
      if (left)
        notes.push(
          `${describe(set)} leaves its claims behind, untracked: ${left}. ` +
            `To delete one and its data: kubectl delete pvc NAME -n ${namespace}`,
        );
    }
  });
  return notes.sort();
}
