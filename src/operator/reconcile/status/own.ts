import { fromJson, toJson } from '../../../manifest/json.js';
import { isJsonObject, textAt, valueAt } from '../../../manifest/object.js';
import type { OwnStatus } from '../api/options.js';
import { fitMessage, fitReason } from '../step/limits.js';
import { LIBRARY_FIELDS } from './patch.js';

/** The limit of `metav1.Condition`. */
const CONDITION_MESSAGE_LENGTH = 32_768;

/** What `status` returned, as the server will hold it. It throws for what cannot be made to fit. */
export function ownStatusOf(returned: unknown, mask: (message: string) => string): OwnStatus {
  // A Date is a string there, and an undefined field is absent.
  const given = fromJson(toJson(returned ?? {}));
  const [fields, conditions, ready] = ['fields', 'conditions', 'ready'].map(
    (name) => valueAt(given, name) ?? undefined,
  );
  if (fields !== undefined && !isJsonObject(fields)) throw new Error('fields must be an object');
  const taken = LIBRARY_FIELDS.find((name) => fields?.[name] !== undefined);
  if (taken) throw new Error(`the field ${taken} is the library's own`);
  if (conditions !== undefined && !Array.isArray(conditions)) throw new Error('conditions must be a list');

  const messageOf = (condition: unknown, length?: number): string =>
    fitMessage(mask(fitMessage(valueAt(condition, 'message'), Infinity)), length);
  const byType = new Map(
    (conditions ?? []).map((condition: unknown) => {
      const type = textAt(condition, 'type');
      if (!type) throw new Error('each condition needs a type');
      if (type === 'Ready')
        throw new Error("the condition Ready is the library's own. To lower it, return { ready }");
      const fitted = {
        type,
        status: statusOf(condition),
        message: messageOf(condition, CONDITION_MESSAGE_LENGTH),
      };
      return [type, { ...(condition as { reason: string }), ...fitted }];
    }),
  );
  const own = { fields, conditions: [...byType.values()] };
  if (ready === undefined) return own;
  const status = statusOf(ready);
  if (status !== 'True' && status !== 'False' && status !== 'Unknown')
    throw new Error('the status of ready must be "True", "False" or "Unknown"');
  return {
    ...own,
    ready: { status, reason: fitReason(valueAt(ready, 'reason'), 'NotReady'), message: messageOf(ready) },
  };
}

function statusOf(condition: unknown): string {
  const status = valueAt(condition, 'status');
  if (typeof status === 'boolean') return status ? 'True' : 'False';
  return typeof status === 'string' ? status : 'Unknown';
}
