import { hasCode } from '../../kube/errors.js';
import type { Reader } from '../../kube/reader.js';
import { isLedgerObject } from '../../ledger/store.js';
import { describe, isSecret } from '../../manifest/identity.js';
import type { ObjectInput } from '../../manifest/object.js';
import { withRemedy } from '../../messages/remedy.js';
import type { DiffOptions } from '../options.js';
import { localDryRuns } from '../read-only/dry-runs.js';
import { IncompleteError, objectId, type Change, type ObjectId, type Result } from '../result.js';
import type { Target } from '../run/target.js';
import { apply } from './apply.js';

type Objects = readonly ObjectInput[] | Promise<readonly ObjectInput[]>;

const NEEDS_WRITE_RIGHTS = {
  message: "a diff is the server's dry run of each write, which takes the rights of an apply",
  remedy: { goal: 'To compare with read rights alone', option: 'readOnly', value: true },
};
const NOTICE = "read-only: the server's defaults, validation and admission were not consulted";
const UNREADABLE = 'not compared: this account may not read it';
const BY_LEDGER = `${UNREADABLE}, so this goes by the ledger`;

/** A dry run of `apply` that tries every object, and compares each with what is live. */
export function diff(target: Target, objects: Objects, options: DiffOptions): Promise<Result> {
  if (options.readOnly) return readOnlyDiff(target, objects, options);
  return apply(target, objects, { ...options, dryRun: true }, 'fields').catch((error: unknown) => {
    if (!(error instanceof IncompleteError) || !error.result.changes.some(lacksRights)) throw error;
    const { result, cause } = error;
    throw new IncompleteError(
      { error: withRemedy(NEEDS_WRITE_RIGHTS, target.wording), ...result },
      { cause },
    );
  });
}

// A quota or an admission policy answers 403 too.
const lacksRights = ({ reason, message = '' }: Change): boolean =>
  reason === 'forbidden' && /cannot \w+ resource/.test(message);

const idOf = (object: ObjectId): string => `${object.apiVersion.replace(/[^/]*$/, '')} ${describe(object)}`;

async function readOnlyDiff(target: Target, objects: Objects, options: DiffOptions): Promise<Result> {
  const unreadable = new Set<string>();
  const wrapReader = (live: Reader): Reader => ({
    ...live,
    get: (ref, depth) =>
      live.get(ref, depth).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        // The Secret of the delete hooks is no part of a diff.
        if (isSecret(ref) && isLedgerObject(target.id, ref)) return undefined;
        unreadable.add(idOf(objectId(ref)));
        throw error;
      }),
  });
  const client = target.client.with({ readOnly: true, wrapReader, dryRuns: localDryRuns });

  const told = (result: Result): Result => {
    const [changes, skipped] = [[] as Change[], [...(result.skipped ?? [])]];
    for (const change of result.changes) {
      const { apiVersion, kind, namespace, name, uid, action, reason, message } = change;
      const object = { apiVersion, kind, ...(namespace && { namespace }), name, uid };
      if (!unreadable.has(idOf(change))) changes.push(change);
      // A new patch, whose object was only taken to be absent.
      else if (action === 'waiting' && reason === 'missing')
        changes.push({ action: 'updated', ...object, message: BY_LEDGER });
      else if (action !== 'unchanged') changes.push({ ...change, message: message ?? BY_LEDGER });
      else skipped.push({ ...object, reason: 'not-compared', message: UNREADABLE });
    }
    return { ...result, changes, notice: NOTICE, ...(skipped.length > 0 && { skipped }) };
  };
  return apply({ ...target, client }, objects, { ...options, dryRun: true }, 'fields').then(
    told,
    (error: unknown) => {
      if (!(error instanceof IncompleteError) || error.result.changes.length === 0) throw error;
      throw new IncompleteError(told(error.result), { cause: error.cause });
    },
  );
}
