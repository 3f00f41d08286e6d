import { memberState } from '../../../inventory/health/member-state.js';
import { readHealth } from '../../../inventory/health/read.js';
import { objectId, type Change } from '../../../inventory/result.js';
import type { Api } from '../../../kube/read-many.js';
import { refTo, type Stored } from '../../../kube/resource.js';
import type { Entries, Entry } from '../../../ledger/entry.js';
import { LAST_APPLIED } from '../../../manifest/annotations.js';
import { isSecret, keyOf, splitApiVersion, type Identity } from '../../../manifest/identity.js';
import type { Manifest } from '../../../manifest/object.js';
import { identityOfChange } from '../step/fights.js';
import type { StepResult } from '../step/result.js';
import type { Member } from '../api/options.js';

/** A member, or an object that waits to become one. */
export interface MemberRef extends Identity, Pick<Entry, 'uid' | 'once' | 'completed'> {
  version: string;
  /** What this step did to it. */
  change?: Change;
  upToDate: boolean;
  /** Why a change to it is not written yet. */
  unwritten?: string;
}

const NOT_WRITTEN = 'its change is not written yet';

/** The entries that a step started from, as its changes have left them. */
export function membersAfter(entries: Entries | undefined, { changes, repair }: StepResult): MemberRef[] {
  const members = new Map<string, MemberRef>();
  for (const [key, { group, version, kind, namespace, name, uid, completed, once, outdated }] of entries ??
    []) {
    const unwritten = outdated && NOT_WRITTEN;
    members.set(key, {
      group,
      version,
      kind,
      namespace,
      name,
      uid,
      once,
      completed,
      upToDate: false,
      unwritten,
    });
  }
  for (const change of changes) {
    const identity = identityOfChange(change);
    const { version } = splitApiVersion(change.apiVersion);
    const { uid, reason } = change;
    const facts = {
      uid,
      once: reason === 'once' || undefined,
      completed: reason === 'completed' || undefined,
    };
    // `not-ready` is the one reason to wait or fail that comes after the write.
    const pending =
      (change.action === 'waiting' || change.action === 'failed') && change.reason !== 'not-ready';
    const upToDate = !pending && change.action !== 'held' && repair?.current !== false;
    const unwritten = pending ? (change.message ?? NOT_WRITTEN) : undefined;
    if (change.action === 'deleted' || change.action === 'released') members.delete(keyOf(identity));
    else members.set(keyOf(identity), { ...identity, ...facts, version, change, upToDate, unwritten });
  }
  return [...members.values()];
}

export async function readMembers(api: Api, members: readonly MemberRef[]): Promise<Member[]> {
  const catalog = await api.discovery.catalog(api.client);
  const refs = members.flatMap(({ group, kind, version, namespace, name }) => {
    const resource = catalog.find(group, kind, version) ?? catalog.find(group, kind);
    return resource ? [refTo(resource, namespace, name)] : [];
  });
  const reads = await readHealth(api, refs);
  const judge = (member: MemberRef): Omit<Member, 'upToDate'> => {
    const read = reads.get(keyOf(member));
    const state = memberState(member, read);
    const health = state.is === 'ready' || state.is === 'failed' ? state.is : 'waiting';
    const why = state.is !== 'ready' && { healthMessage: state.why };
    if (read?.state !== 'live' || state.is === 'replaced') return { ...objectId(member), health, ...why };
    const { object } = read.object;
    const id = objectId(read.ref, object.metadata.uid);
    const shown = {
      apiVersion: id.apiVersion,
      kind: id.kind,
      ...(isSecret(member) ? withoutData(object) : object),
    };
    return { ...id, health, ...why, object: shown as unknown as Manifest };
  };
  return members.map((member) => {
    const { upToDate, unwritten } = member;
    return { ...judge(member), upToDate, ...(unwritten && { health: 'waiting', healthMessage: unwritten }) };
  });
}

function withoutData({ data, metadata, ...fields }: Stored): Stored {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([name]) => name !== LAST_APPLIED);
  return { ...fields, metadata: { ...metadata, annotations: Object.fromEntries(annotations) } };
}
