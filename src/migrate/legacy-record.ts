import { refTo, type Endpoint, type Metadata, type Ref, type Stored } from '../kube/resource.js';
import type { Api } from '../kube/read-many.js';
import { InputError } from '../manifest/errors.js';
import { describe, isDnsLabel, isDnsSubdomain } from '../manifest/identity.js';
import { textAt } from '../manifest/object.js';
import type { RecordedHooks } from './adopted-hooks.js';
import type { Forbidden } from './intent.js';
import type { AdoptCandidate, Findings, LiveObject } from './candidate.js';
import { readCandidates } from './read-candidates.js';
import type { RetirementStep } from './retirement-steps.js';

/** What another tool keeps under one name. */
export interface LegacyRecord extends Findings {
  records: LiveObject[];
  /** The field managers that the tool writes as, beyond the usual ones. */
  managers?: string[];
  /** What the tool made and does not track, and how to keep it once it is adopted by name. */
  unlisted?: { what: string; refs: Ref[]; caution: string };
  /** What the record's own settings forbid for a member. */
  forbids?: (member: LiveObject) => Forbidden;
  deleteHooks?: RecordedHooks;
  /** A warning for each setting against deleting or writing that cannot be carried over. */
  notCarried?: string[];
  /** What applies the record itself, where only this tool can tell. */
  recreator?: string;
  /** Retiring removes what the members are found by, so a run that resumes it may find none. */
  unlabels?: boolean;
  /** In an order that is safe to stop at any point, and that leaves the record readable until the last. */
  retirement: (members: LiveObject[]) => RetirementStep[];
}

/** Reads the record that `name`, the text after `TOOL:`, stands for. */
export type RecordReader = (api: Api, name: string, defaultNamespace: string) => Promise<LegacyRecord>;

/** The record is proven absent. `left` says whether an object shows that it was there once. */
export class NoRecordError extends InputError {
  constructor(
    what: string,
    readonly left: (metadata: Metadata) => boolean,
  ) {
    super(`there is no ${what}; a record in another namespace is named as NAMESPACE/NAME`);
  }
}

export interface RecordName {
  namespace: string;
  name: string;
}

/** `NAME` or `NAMESPACE/NAME`. Both parts go into URLs and label selectors. */
export function recordNameOf(text: string, defaultNamespace: string): RecordName {
  const slash = text.indexOf('/');
  const namespace = slash < 0 ? defaultNamespace : text.slice(0, slash);
  const name = text.slice(slash + 1);
  if (isDnsLabel(namespace) && isDnsSubdomain(name)) return { namespace, name };
  throw new InputError(`${JSON.stringify(text)} cannot name a record: use NAME or NAMESPACE/NAME`);
}

export interface StoredRecord extends LiveObject {
  object: Stored;
}

export async function readRecord(
  api: Api,
  endpoint: Endpoint,
  place: RecordName,
): Promise<StoredRecord | undefined> {
  const ref = refTo(endpoint, place.namespace, place.name);
  const object = await api.client.reader.get(ref, 'whole');
  return object && { ref, metadata: object.metadata, object };
}

/** A custom resource, in whichever version this cluster serves. */
export async function readCustomRecord(
  api: Api,
  kind: Pick<Endpoint, 'group' | 'kind'>,
  place: RecordName,
): Promise<StoredRecord | undefined> {
  const [lookup] = await readCandidates(api, [{ ...kind, ...place }]);
  if (lookup?.state === 'unknown') throw lookup.error;
  return lookup?.state === 'live' ? readRecord(api, lookup.ref, place) : undefined;
}

export const unreadableRecord = ({ ref }: LiveObject, fault: string): InputError =>
  new InputError(`${describe(ref)} cannot be read as a record: ${fault}`);

/** An item with `group`, `kind`, `namespace` and `name`, as kpt and Argo CD write them. */
export function listedCandidate(record: LiveObject, item: unknown): AdoptCandidate {
  const [group = '', version, kind, namespace = '', name] = [
    'group',
    'version',
    'kind',
    'namespace',
    'name',
  ].map((field) => textAt(item, field));
  if (!kind || !name) throw unreadableRecord(record, 'it lists an object with no kind or no name');
  return { group, version, kind, namespace: namespace || record.ref.namespace, name };
}

export const markMismatch = (mark: string, value: string): string =>
  `its ${mark} is not ${JSON.stringify(value)}`;

export const remoteClusterError = ({ ref }: LiveObject): InputError =>
  new InputError(`${describe(ref)} deploys to another cluster: adopt its objects there, with -f or -l`);
