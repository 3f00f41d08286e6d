import { isJsonObject } from '../manifest/object.js';
import { withoutNodeAdvice } from './trust.js';

interface Cause {
  reason?: string;
  field?: string;
  message?: string;
}

/** The body of a failed request. */
export interface Status {
  reason?: string;
  message?: string;
  details?: { name?: string; kind?: string; causes?: Cause[] };
}

/** The API server answered, and the answer was no. */
export class ApiError extends Error {
  override readonly name: string = 'ApiError';
  readonly code: number;
  readonly status: Status;
  readonly retryAfterMs: number | undefined;

  constructor(code: number, status: Status, retryAfterMs?: number) {
    super(
      code === 401
        ? 'the cluster did not accept your credentials (401 Unauthorized); log in again or check the kubeconfig'
        : (status.message ?? `the cluster answered ${code}`),
    );
    this.code = code;
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The server ended a write at its time limit. It may or may not have happened. */
export class WriteTimeoutError extends ApiError {
  override readonly name: string = 'WriteTimeoutError';

  constructor(
    readonly limitMs: number,
    spentMs: number,
    answer: Error,
  ) {
    const webhook = /failed calling webhook ("[^"]*")/.exec(answer.message)?.[1];
    const slow = webhook ? `the admission webhook ${webhook} is slow` : 'an admission webhook may be slow';
    super(504, {
      message: `the API server gave up on the write after ${Math.round(spentMs / 1000)}s: ${slow}`,
    });
  }
}

/** No answer came, so a write may or may not have happened. */
export class ConnectionError extends Error {
  override readonly name: string = 'ConnectionError';
  readonly code: string | undefined;

  constructor(server: string, cause: NodeJS.ErrnoException) {
    const reason = withoutNodeAdvice(cause.message) || cause.code || 'no answer';
    super(`cannot reach the cluster at ${server}: ${reason}`, { cause });
    this.code = cause.code;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Only a 404 that names the object says that it is absent. An unserved version or a proxy gives one too. */
export function isAbsent(error: unknown, name: string): boolean {
  return hasCode(error, 404) && error.status.details?.name === name;
}

/** A CEL rule that allows a field no change. */
export const KEEPS_OLD_VALUE = /\bself\S* ?== ?oldSelf|\boldSelf\S* ?== ?self/;

// The server has no cause type for immutability, and each kind, CEL rule and webhook words it in its own way.
const IMMUTABLE = new RegExp(
  [
    /immutab|unchangeable|once (it is |it's )?set/,
    /(can ?not|can't|(may|must|should) not|not allowed to) (change|be (changed|updated|modified|edited|mutated))/,
    /(updates to|changes to|changing|updating|modifying) .* (is|are) (forbidden|not (allowed|permitted|supported))/,
    /pod updates may not/,
    KEEPS_OLD_VALUE,
  ]
    .map(({ source }) => source)
    .join('|'),
  'i',
);

/** The server quotes the value that it refuses, and the names of object and policy. Those may hold any word. */
const saysImmutable = ({ message = '' }: Cause): boolean =>
  IMMUTABLE.test(message.replace(/"(\\.|[^"\\])*"|(?<!\w)'[^']*'/g, ''));

export const causesOf = (error: unknown): Cause[] =>
  hasCode(error, 422) ? (error.status.details?.causes ?? []) : [];

/** A rule on the whole object has no field, which the server writes as `<nil>`. */
const fieldOf = ({ field = '' }: Cause): string => (field === '<nil>' ? '' : field);

/** One field for each fault that validation found. */
export const invalidFields = (error: unknown): string[] => causesOf(error).map(fieldOf);

/** The fields that the server refused to change, if that is why it refused. A webhook or a policy names none. */
export function immutableFields(error: unknown): string[] | undefined {
  if (!hasCode(error, 400, 403, 422)) return undefined;
  const given = causesOf(error);
  const causes = (given.length > 0 ? given : [{ message: error.message }]).filter(saysImmutable);
  const fields = causes.map(fieldOf).filter((field) => field !== 'metadata.uid');
  return fields.length > 0 ? [...new Set(fields)].filter(Boolean) : undefined;
}

/** A precondition failed: the object is not the one that was read, or not as it was read. */
export function isStale(error: unknown, name: string): boolean {
  return (
    hasCode(error, 409) ||
    isAbsent(error, name) ||
    causesOf(error).some(({ field }) => field === 'metadata.uid')
  );
}

export function parseStatus(code: number, body: string): Status {
  try {
    const status: unknown = JSON.parse(body);
    // The Status of a timeout has no kind.
    if (isJsonObject(status) && (status.kind === 'Status' || status.status === 'Failure')) return status;
  } catch {
    // A proxy's page, or the plain text that the server sends for an unknown path.
  }
  return { message: `the cluster answered ${code}: ${body.trim().slice(0, 200)}` };
}

// The parts of a server's message that cannot hold a value of the object.
const HARMLESS = [
  /\S+ (".*" )?is forbidden: User ".*" cannot \w+ resource .*/,
  /admission webhook "[^"]*" denied the request/,
  /failed calling webhook "[^"]*"/,
  /ValidatingAdmissionPolicy '[^']*'( with binding '[^']*')? denied request/,
  /^\w+ "[^"]*" not found$/,
  /namespace \S+ because it is being terminated/,
  /exceeded quota: [^,]*(, (requested|used|limited): [\w./=,-]*\w)*/,
  /\.[\w.]+: field not declared in schema/,
  /etcdserver: (mvcc: )?[a-z ]+/,
];

/**
 * Validation, webhooks and policies may quote a Secret's values, old or new, whole or in part.
 * No search for known values is safe against that, so only the parts known to be harmless pass.
 */
export function withholdValues(code: number, { reason, message = '', details }: Status): Status {
  const causes = (details?.causes ?? [])
    .filter((cause) => cause.field && cause.reason)
    .map((cause) => ({
      field: cause.field,
      message: saysImmutable(cause) ? 'field is immutable' : cause.reason,
    }));
  const harmless = HARMLESS.map((pattern) => pattern.exec(message)?.[0]).find(Boolean);
  const cause =
    harmless ??
    (causes.map((c) => [c.field, c.message].join(': ')).join(', ') || `${code} ${reason ?? 'error'}`);
  return {
    reason,
    message:
      cause === message ? message : `${cause} (the server's words are withheld: they may quote the Secret)`,
    details: { name: details?.name, kind: details?.kind, causes },
  };
}

/** The server answered, and refused this one request. A 401 or a broken connection ends the whole run instead. */
export const isRefusal = (error: unknown): error is ApiError =>
  error instanceof ApiError && !hasCode(error, 401);

export const timedOut = (): Error => Object.assign(new Error('timed out'), { code: 'ETIMEDOUT' });
