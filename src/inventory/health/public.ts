import { InputError } from '../../manifest/errors.js';
import { splitApiVersion } from '../../manifest/identity.js';
import { textAt, type ObjectInput } from '../../manifest/object.js';
import { reportedHealth } from './rules.js';

export interface ObjectHealth {
  health: 'ready' | 'waiting' | 'failed';
  /** Why it is not ready. */
  message?: string;
  /** It is a custom resource whose status gives no answer, so it is only taken to be ready. */
  assumed?: true;
}

/**
 * The health of a live object, by the rules of gates and `wait`. It asks no cluster, so it leaves out the two
 * rules that need one: the Ready column of a kind, and a claim that waits for its first pod.
 */
export function healthOf(object: ObjectInput): ObjectHealth {
  const [apiVersion, kind] = [textAt(object, 'apiVersion'), textAt(object, 'kind')];
  if (!apiVersion || !kind) throw new InputError('healthOf needs an object with an apiVersion and a kind');
  const health = reportedHealth({ group: splitApiVersion(apiVersion).group, kind }, object);
  if (health.is !== 'ready') return { health: health.is, message: health.why };
  return { health: 'ready', ...(health.assumed && { assumed: true }) };
}
