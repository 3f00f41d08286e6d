import { gunzipSync, gzipSync } from 'node:zlib';
import stringify from 'fast-json-stable-stringify';
import { InputError } from '../manifest/errors.js';
import { isDnsLabel, isDnsSubdomain, keyOf } from '../manifest/identity.js';
import { isJsonObject, valueAt } from '../manifest/object.js';
import { entryFault, type Entry } from './entry.js';

/** An inventory's name, and the namespace of its ledger. */
export interface InventoryId {
  namespace: string;
  name: string;
}

/** The object that an operator keeps an inventory for. */
export interface Owner {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
  /** The account with whose rights the members were last written, if not the operator's own. */
  serviceAccountName?: string;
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
}

export interface Ledger {
  /** By identity. */
  entries: ReadonlyMap<string, Entry>;
  owner?: Owner;
  lock?: LockRecord;
  lastRun?: LastRun & { id: string };
}

export interface LedgerData {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export const LEDGER_LABEL = 'kube-inventory.dev/ledger';
export const LEDGER_PREFIX = 'inventory.';

const FORMAT = '1';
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

export function encode({ entries, owner, lock, lastRun }: Ledger): LedgerData {
  const data: Record<string, string> = { format: FORMAT };
  for (const [key, record] of Object.entries({ owner, lock, lastRun }))
    if (record) data[key] = stringify(record);
  const lines = [...entries.keys()]
    .sort()
    .map((key) => `${stringify(entries.get(key))}\n`)
    .join('');
  if (Buffer.byteLength(lines) <= GZIP_ABOVE) return { data: { ...data, entries: lines } };
  return { data, binaryData: { 'entries.gz': gzipSync(lines).toString('base64') } };
}

export function decode(id: InventoryId, { data = {}, binaryData = {} }: LedgerData): Ledger {
  if (data.format !== undefined && data.format !== FORMAT) {
    throw new InputError(
      `the ledger of ${nameOf(id)} has format ${JSON.stringify(data.format.slice(0, 20))}, ` +
        `and this release reads format ${FORMAT}: upgrade kube-inventory`,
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

  const record = (key: string, types: Record<string, string>): unknown => {
    const text = data[key];
    if (text === undefined) return undefined;
    const value = parseJson(text);
    const fits = Object.entries(types).every(([field, type]) => typeof valueAt(value, field) === type);
    if (isJsonObject(value) && fits) return value;
    faults.push(`its ${key} cannot be read`);
    return undefined;
  };
  const ledger = {
    entries,
    owner: record('owner', { apiVersion: 'string', kind: 'string', name: 'string', uid: 'string' }),
    lock: record('lock', {
      id: 'string',
      holder: 'string',
      ttlMs: 'number',
      beat: 'number',
      since: 'string',
    }),
    lastRun: record('lastRun', { id: 'string', verb: 'string', ok: 'boolean', at: 'string' }),
  } as Ledger;

  if (faults[0] !== undefined) throw new DamagedLedgerError(id, faults[0], ledger);
  return ledger;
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
