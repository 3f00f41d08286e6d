import { causesOf, immutableFields, KEEPS_OLD_VALUE } from '../../kube/errors.js';
import type { Ref, Stored } from '../../kube/resource.js';
import { RECREATE } from '../../manifest/annotations.js';
import { isJsonObject, textAt, type JsonObject } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import { fieldChanges } from './field-changes.js';
import { withoutFilledIn } from './filled-in.js';
import { ExplainedError, failureOf } from '../failure.js';
import { quirksOf } from './kinds/quirks.js';
import { mergeLocally } from './local-apply.js';

/** An update that only a new object can bring about. */
export class ImmutableError extends ExplainedError {
  constructor(ref: Ref, what: string, cause?: unknown) {
    super('immutable', `${what}. To keep the object, undo that in the manifest. ${waysOut(ref)}`, { cause });
  }
}

const annotate = (word: string): string => `annotate it ${RECREATE}: "${word}"`;

function waysOut(ref: Ref): string {
  const { replacing, loss = 'with whatever it owns or holds' } = quirksOf(ref);
  return (
    replacing?.(annotate) ??
    `To replace it, ${annotate('true')} or rename it: either deletes the old one, ${loss}`
  );
}

/** If the server refused an update as immutable, that with the ways out. Otherwise the error as it is. */
export function explainImmutable(
  ref: Ref,
  error: unknown,
  merge?: { stored: Stored; body: JsonObject },
): unknown {
  const fields = immutableFields(error);
  if (!fields) return error;
  const changed = merge ? changedImmutables(ref, merge.stored, merge.body) : [];
  const named = changed.length > 0 ? changed : fields;
  const what = `${listSome(named, 5)} ${named.length > 1 ? 'are' : 'is'} immutable`;
  return new ImmutableError(ref, named.length > 0 ? what : serversWords(error), error);
}

/** A custom kind words its refusal as it likes, so its schema shows whether the rule was `self == oldSelf`. */
export function frozenByRule(ref: Ref, schema: unknown, error: unknown): ImmutableError | undefined {
  const messagesIn = (node: unknown): string[] => {
    if (!isJsonObject(node) && !Array.isArray(node)) return [];
    const message = KEEPS_OLD_VALUE.test(textAt(node, 'rule') ?? '') && textAt(node, 'message')?.trim();
    return message ? [message] : Object.values(node).flatMap(messagesIn);
  };
  const messages = messagesIn(schema);
  const broken = causesOf(error).some(({ message }) =>
    messages.some((text) => message?.endsWith(`: ${text}`)),
  );
  return broken ? new ImmutableError(ref, serversWords(error), error) : undefined;
}

const serversWords = (error: unknown): string => failureOf(error).message.replace(/\.$/, '');

/** Whether the server's refusal leaves open which field it means. */
export const namesNoField = (ref: Ref, error: unknown): boolean =>
  quirksOf(ref).mutable !== undefined &&
  /^spec(\.persistentvolumesource)?$/.test(immutableFields(error)?.[0] ?? '');

/** The immutable fields in which a manifest differs from the live object. */
function changedImmutables(ref: Ref, stored: Stored, body: JsonObject): string[] {
  const { mutable = [] } = quirksOf(ref);
  const written = (object: JsonObject): JsonObject =>
    withoutFilledIn(ref, { ...object, metadata: stored.metadata });
  return fieldChanges(ref, written(stored), written(mergeLocally(ref, stored, body, [], [])))
    .map(({ path }) => path.split('/').slice(1))
    .filter(([top, field = '']) => top === 'spec' && !mutable.includes(field))
    .map((steps) => steps.join('.').replace(/\.(\d+)\b/g, '[$1]'));
}

/** If the manifest has dropped a field that the server will keep: that field of `spec`, and the error that says so. */
export function stickyField(
  ref: Ref,
  stored: Stored,
  manifest: JsonObject,
): { field: string; error: ImmutableError } | undefined {
  const { sticky } = quirksOf(ref);
  return sticky?.stays(stored, manifest)
    ? { field: sticky.field, error: new ImmutableError(ref, sticky.why) }
    : undefined;
}
