import { gunzipSync, gzipSync } from 'node:zlib';
import stringify from 'fast-json-stable-stringify';
import { InputError } from '../manifest/errors.js';
import { isDnsLabel, isDnsSubdomain, keyOf } from '../manifest/identity.js';
import { valueAt } from '../manifest/object.js';
import { entryFault, type Entry } from './entry.js';

/** An inventory's name, and the namespace of its ledger. */
export interface InventoryId {
  namespace: string;
  name: string;
}

/** The object that an operator keeps an inventory for. */
export interface LedgerOwner {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
  /** The account with whose rights the members were last written, if not the operator's own. */
  serviceAccountName?: string;
  /** The operator's `finalize` has finished, so it does not run again on half-deleted members. */
  finalized?: true;
}

export interface LockRecord {
  /** Unique to one run. */
  id: string;
  holder: string;
  ttlMs: number;
  /** Counts up with each renewal. */
  beat: number;
  /** By the holder's clock, so for people only. */
  since: string;
}

/** The last run that wrote the ledger. */
export interface LastRun {
  verb: string;
  ok: boolean;
  at: string;
  message?: string;
  /** It was not `ok` only because it stood at a gate. `message` says what it waited for. */
  waiting?: true;
}

/** One of the last runs that wrote the ledger. */
export interface PastRun {
  at: string;
  verb: string;
  ok: boolean;
  /** Whom the API server took the caller for. */
  user?: string;
  revision?: string;
  /** By action, without the unchanged objects. */
  counts: Record<string, number>;
}

/** How far the hooks of a rollout or a deletion have come. */
export interface HookProgress {
  id: string;
  /** The hooks that have run. */
  done?: string[];
}

/** The latest apply whose manifests differed from those before. */
export interface Rollout extends HookProgress {
  /** A hash of the manifests. Of a Secret or ConfigMap it covers the name alone. */
  digest: string;
  /** The caller's name for what the manifests were rendered from. */
  inputs?: string;
  /** Set until the rollout has finished. */
  open?: 'install' | 'upgrade';
}

/** By the name of a CRD that was to be deleted: its kind, which discovery stops telling once it is gone. */
export type DroppedKinds = Readonly<Record<string, string>>;

export interface Ledger {
  /** By identity. */
  entries: ReadonlyMap<string, Entry>;
  owner?: LedgerOwner;
  lock?: LockRecord;
  lastRun?: LastRun & { id: string };
  /** The latest first. */
  history?: (PastRun & { id: string })[];
  rollout?: Rollout;
  /** Set while a delete is under way. */
  deletion?: HookProgress;
  /** Set by a run that stops those that are waiting, although it starts no rollout or deletion. */
  takeover?: { id: string; renamedTo?: string };
  /** Set while a Secret beside the ledger may hold delete hooks. */
  deleteHooks?: {
    secret: string;
    /** The user that the hooks were stored for, if the run impersonated one. */
    as?: string;
    /** They come from another tool's record, and no apply has had any since. `uids` are what they left behind there. */
    adopted?: { uids: string[] };
  };
  /** Set while a Namespace is still to be deleted. */
  droppedKinds?: DroppedKinds;
  /** The keys that a later release wrote. */
  unknown?: LedgerData;
}

export interface LedgerData {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export const LEDGER_LABEL = 'kube-inventory.dev/ledger';
export const LEDGER_PREFIX = 'inventory.';

const FORMATS = ['1', '2'];
const GZIP_ABOVE = 512 * 1024;
const MAX_UNZIPPED = 64 * 1024 * 1024;

export const nameOf = ({ namespace, name }: InventoryId): string => `${namespace}/${name}`;

export const isInventoryName = (name: string): boolean => isDnsSubdomain(LEDGER_PREFIX + name);

export function checkedNamespace(namespace: unknown): string {
  if (typeof namespace === 'string' && isDnsLabel(namespace)) return namespace;
  throw new InputError(`${JSON.stringify(namespace)} is not a valid namespace`);
}

export function checkedId({ namespace, name }: Record<keyof InventoryId, unknown>): InventoryId {
  if (typeof name === 'string' && isInventoryName(name))
    return { namespace: checkedNamespace(namespace), name };
  throw new InputError(
    `${JSON.stringify(name)} cannot name an inventory: use up to 243 lower-case letters, digits, "-" and "."`,
  );
}

/** The ledger cannot be trusted to be whole. `salvage` is what could still be read of it. */
export class DamagedLedgerError extends InputError {
  constructor(
    id: InventoryId,
    fault: string,
    readonly salvage: Ledger,
  ) {
    super(
      `the ledger of ${nameOf(id)} is damaged: ${fault}. ` +
        `Rebuild it with: inventory adopt ${id.name} -n ${id.namespace} -f MANIFESTS`,
    );
  }
}

/** The keys that hold one JSON object, with the type of each field that it must have. */
const RECORDS = {
  owner: { apiVersion: 'string', kind: 'string', name: 'string', uid: 'string' },
  lock: { id: 'string', holder: 'string', ttlMs: 'number', beat: 'number', since: 'string' },
  lastRun: { id: 'string', verb: 'string', ok: 'boolean', at: 'string' },
  rollout: { id: 'string', digest: 'string' },
  deletion: { id: 'string' },
  takeover: { id: 'string' },
  deleteHooks: { secret: 'string' },
  droppedKinds: {},
} as const;
const PAST_RUN = { id: 'string', verb: 'string', ok: 'boolean', at: 'string', counts: 'object' };
const RECORD_KEYS = Object.keys(RECORDS) as (keyof typeof RECORDS)[];
const KNOWN_KEYS = new Set<string>(['format', 'entries', 'entries.gz', 'history', ...RECORD_KEYS]);

const hasFields = (value: unknown, types: Record<string, string>): boolean =>
  Object.entries(types).every(([field, type]) => typeof valueAt(value, field) === type);

export function encode(ledger: Ledger): LedgerData {
  const { entries, unknown } = ledger;
  // A release that reads only format 1 would take a shared or patched object for its own, and delete it.
  const format = [...entries.values()].some(({ role }) => role) ? '2' : '1';
  const data: Record<string, string> = { ...unknown?.data, format };
  for (const key of [...RECORD_KEYS, 'history'] as const) if (ledger[key]) data[key] = stringify(ledger[key]);
  const lines = [...entries.keys()]
    .sort()
    .map((key) => `${stringify(entries.get(key))}\n`)
    .join('');
  if (Buffer.byteLength(lines) <= GZIP_ABOVE) return { ...unknown, data: { ...data, entries: lines } };
  return { data, binaryData: { ...unknown?.binaryData, 'entries.gz': gzipSync(lines).toString('base64') } };
}

export function decode(id: InventoryId, { data = {}, binaryData = {} }: LedgerData): Ledger {
  if (data.format !== undefined && !FORMATS.includes(data.format)) {
    throw new InputError(
      `the ledger of ${nameOf(id)} has format ${JSON.stringify(data.format.slice(0, 20))}, ` +
        `and this release reads formats ${FORMATS.join(' and ')}: upgrade kube-inventory`,
    );
  }
  const faults: string[] = data.format === undefined ? ['it states no format'] : [];

  const entries = new Map<string, Entry>();
  const lines = entryText(data.entries, binaryData['entries.gz']);
  if (lines === undefined) faults.push('its entries are missing or cannot be unpacked');
  lines?.split('\n').forEach((line, index) => {
    if (line.trim() === '') return;
    const entry = parseJson(line);
    const fault =
      entryFault(entry) ?? (entries.has(keyOf(entry as Entry)) ? 'repeats an earlier one' : undefined);
    if (fault) faults.push(`the entry on line ${index + 1} ${fault}`);
    else entries.set(keyOf(entry as Entry), entry as Entry);
  });

  const ledger: Ledger = { entries, ...unknownKeys({ data, binaryData }) };
  for (const key of RECORD_KEYS.filter((key) => key in data)) {
    const record = parseJson(data[key] ?? '');
    if (hasFields(record, RECORDS[key]) && Array.isArray(valueAt(record, 'done') ?? []))
      Object.assign(ledger, { [key]: record });
    else faults.push(`its ${key} cannot be read`);
  }
  // Nothing depends on the history, so a fault in it is no damage.
  const history = parseJson(data.history ?? 'null');
  if (Array.isArray(history))
    ledger.history = history.filter((run) => hasFields(run, PAST_RUN)) as Ledger['history'];

  if (faults[0] !== undefined) throw new DamagedLedgerError(id, faults[0], ledger);
  return ledger;
}

function unknownKeys(stored: Required<LedgerData>): Pick<Ledger, 'unknown'> {
  const unknown: LedgerData = {};
  for (const part of ['data', 'binaryData'] as const) {
    const pairs = Object.entries(stored[part]).filter(([key]) => !KNOWN_KEYS.has(key));
    if (pairs.length > 0) unknown[part] = Object.fromEntries(pairs);
  }
  return Object.keys(unknown).length > 0 ? { unknown } : {};
}

function entryText(plain: string | undefined, zipped: string | undefined): string | undefined {
  if (zipped === undefined) return plain;
  if (plain !== undefined) return undefined;
  try {
    return gunzipSync(Buffer.from(zipped, 'base64'), { maxOutputLength: MAX_UNZIPPED }).toString();
  } catch {
    return undefined;
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
