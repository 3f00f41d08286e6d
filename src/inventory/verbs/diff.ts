import type { ObjectInput } from '../../manifest/object.js';
import { apply } from './apply.js';
import type { ApplyOptions } from '../options.js';
import type { Result } from '../result.js';
import type { Target } from '../run/target.js';

/** A dry run of `apply` that tries every object, and compares each with what is live. */
export function diff(
  target: Target,
  objects: readonly ObjectInput[] | Promise<readonly ObjectInput[]>,
  options: ApplyOptions,
): Promise<Result> {
  return apply(target, objects, { ...options, dryRun: true }, 'fields');
}
