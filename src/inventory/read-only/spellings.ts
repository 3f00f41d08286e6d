// What the server does to the values of its own kinds. A path has the names of fields, and no list index.
import { RBAC } from '../../manifest/identity.js';
import { isJsonObject } from '../../manifest/object.js';

/** Their keys are the user's, so an empty value is kept. */
const MAPS =
  /^(labels|annotations|data|binaryData|matchLabels|nodeSelector|selector|parameters|limits|requests|hard)$/;
/** Most flags and numbers are pointers, which keep a false or a zero. These do not. */
const NO_POINTERS = new Set([
  ...[
    'hostNetwork',
    'hostPID',
    'hostIPC',
    'readOnly',
    'stdin',
    'stdinOnce',
    'tty',
    'paused',
    'globalDefault',
  ],
  ...['publishNotReadyAddresses', 'preserveUnknownFields', 'deprecated', 'nullable', 'uniqueItems'],
  ...['initialDelaySeconds', 'minReadySeconds', 'hostPort', 'nodePort', 'priority'],
]);
const KEPT_WHEN_EMPTY = new Set(['storageClassName', 'default']);

/** Whether the server stores nothing for this value. */
export function isOmitted(path: readonly string[], value: unknown): boolean {
  const [field = '', parent = ''] = path.toReversed();
  if (MAPS.test(parent) && typeof value === 'string') return false;
  if (value === '' || Array.isArray(value))
    return (value as string | unknown[]).length === 0 && !KEPT_WHEN_EMPTY.has(field);
  // An empty label selector selects everything, and a missing one nothing.
  if (isJsonObject(value)) return MAPS.test(field) && field !== 'selector' && Object.keys(value).length === 0;
  return (value === false || value === 0) && NO_POINTERS.has(field);
}

/** The defaults inside lists that are replaced whole, beyond those of `merge/kinds/defaults.ts`. */
const DEFAULTS: Record<string, unknown> = {
  'subjects.apiGroup': RBAC,
  'roleRef.apiGroup': RBAC,
  'fieldRef.apiVersion': 'v1',
  'resourceFieldRef.divisor': '0',
  'serviceAccountToken.expirationSeconds': 3600,
  'resourceRules.scope': '*',
  'ports.protocol': 'TCP',
};

export const isDefault = (path: readonly string[], value: unknown): boolean =>
  DEFAULTS[path.slice(-2).join('.')] === value;

const QUANTITY_MAPS =
  /^(limits|requests|hard|capacity|overhead|podFixed|max|min|default|defaultRequest|maxLimitRequestRatio)$/;
const QUANTITY_FIELDS = /\.(sizeLimit|divisor|target\.(averageValue|value))$/;

/** Whether these are two spellings of one quantity, as `0.5` and `500m` are. */
export function isSameQuantity(path: readonly string[], a: unknown, b: unknown): boolean {
  if (!QUANTITY_MAPS.test(path.at(-2) ?? '') && !QUANTITY_FIELDS.test(path.join('.'))) return false;
  const [x, y] = [nanosOf(a), nanosOf(b)];
  return x !== undefined && x === y;
}

const PREFIXES = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];

/** Exact, and rounded up as the server rounds. */
function nanosOf(quantity: unknown): bigint | undefined {
  if (typeof quantity !== 'string' && typeof quantity !== 'number' && typeof quantity !== 'bigint')
    return undefined;
  const parts = /^\+?(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,2})|([KMGTPE])i|([numkMGTPE]))?$/.exec(String(quantity));
  const [, whole = '', fraction = '', exponent = '0', binary, decimal = ''] = parts ?? [];
  if (whole + fraction === '') return undefined;
  const amount = BigInt(whole + fraction) * 1024n ** BigInt(binary ? 'KMGTPE'.indexOf(binary) + 1 : 0);
  const power = 3 * PREFIXES.indexOf(decimal) + Number(exponent) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  return power >= 0 ? amount * scale : (amount + scale - 1n) / scale;
}
