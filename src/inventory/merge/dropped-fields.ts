import type { Ref, Stored } from '../../kube/resource.js';
import { MARKS } from '../../manifest/annotations.js';
import { describe } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { listSome } from '../../messages/list.js';
import type { Problem, Remedy } from '../../messages/remedy.js';
import {
  asFieldSet,
  childrenOf,
  fieldSetOf,
  fieldsIn,
  isLeaf,
  isListItem,
  fieldsOwnedBy,
  partAt,
  pathsOf,
  subtract,
  unite,
  type FieldSet,
} from './field-set.js';
import { withoutFilledIn } from './filled-in.js';
import { isOurApply } from '../member/fingerprint.js';
import { withLiveValues } from '../member/ignore-fields.js';
import { isControlPlane } from '../member/provenance.js';
import type { Live } from '../observe/live.js';
import type { Wanted } from '../member/wanted.js';
import { stickyField } from './immutable.js';

/** Someone has edited a field of ours. It is `alone` if the manifest is the one that was last applied. */
export type Drift = 'alone' | 'with-change';

const MARK_FIELDS = asFieldSet(MARKS.map((mark) => ({ keys: ['f:metadata', 'f:annotations', `f:${mark}`] })));

export const absorbing = (manager: string): Remedy => ({
  goal: `To delete every field of ${manager} that the manifest lacks, which may restart pods`,
  option: 'absorbManagers',
  value: manager,
});

/** The fields of a set that a value does not have. */
export function lacking(set: FieldSet, value: unknown): FieldSet {
  const absent: FieldSet = {};
  for (const [key, child] of childrenOf(set)) {
    const part = partAt(value, key);
    const inner = part === undefined ? child : lacking(child, part);
    if (part === undefined || !isLeaf(inner)) absent[key] = inner;
  }
  return absent;
}

/** The fields that our last apply set, and that `body` lacks. */
export const droppedFields = ({ appliedFields = '{}' }: Live, body: Manifest): FieldSet =>
  lacking(JSON.parse(appliedFields) as FieldSet, body);

/** A field that someone has edited is no longer on record as ours, so any that the manifest lacks may be dropped. */
function editedFields(ref: Ref, stored: Stored, manifest: Manifest): FieldSet {
  const edits = (stored.metadata.managedFields ?? []).filter(
    ({ manager, operation }) => operation === 'Update' && !isControlPlane(manager),
  );
  const written = withoutFilledIn(ref, stored);
  return lacking(fieldsIn(fieldsOwnedBy(ref, edits), written), manifest);
}

/** The fields that both sets name. Owning a map says nothing of what is in it. */
function shared(a: FieldSet, b: FieldSet): FieldSet {
  const both: FieldSet = {};
  for (const [key, child] of childrenOf(a)) {
    const other = b[key];
    if (!other) continue;
    const whole = (isLeaf(child) && isLeaf(other)) || (isListItem(key) && '.' in child && '.' in other);
    const inner = whole ? child : shared(child, other);
    if (whole || !isLeaf(inner)) both[key] = inner;
  }
  return both;
}

/**
 * A warning for the dropped fields that an apply has left as they were. `after` may be metadata alone if there is
 * no `before`. A field that fell back to its default is gone, even if it had that value already.
 */
export function droppedFieldWarnings(
  { wanted: { ref, manifest }, live, drift }: { wanted: Wanted; live: Live; drift?: Drift },
  before: Stored | undefined,
  after: Stored,
): Problem[] {
  const sent = before ? withLiveValues(manifest, before) : manifest;
  // With no apply of ours on record, as after a restore, taking the fields has already warned of what stays.
  const wasEdited = before && drift === 'with-change' && live.fingerprint !== undefined;
  const edited = wasEdited ? editedFields(ref, after, sent) : {};
  // Every apply sends the marks, although no manifest has them.
  const dropped = subtract(unite(droppedFields(live, sent), edited), MARK_FIELDS);
  if (isLeaf(dropped)) return [];
  const stays = (fields: FieldSet, why: string): string =>
    `${describe(ref)} still has ${listSome(pathsOf(fields), 5)}, which its manifest does not set: ${why}`;
  const warnings: Problem[] = [];
  let unowned = before ? fieldsIn(dropped, withoutFilledIn(ref, after), before) : {};
  for (const entry of after.metadata.managedFields ?? []) {
    const fields = isOurApply(entry) ? {} : shared(dropped, fieldSetOf(ref, entry));
    if (isLeaf(fields)) continue;
    unowned = subtract(unowned, fields);
    const { manager = '' } = entry;
    // An autoscaler writes through a subresource, and handing `replicas` over to it is why that is dropped.
    if (!entry.subresource)
      warnings.push({
        message: stays(fields, `the field manager ${manager} holds it`),
        remedy: absorbing(manager),
      });
  }
  const sticky = stickyField(ref, after, manifest);
  if (sticky && unowned['f:spec']?.[`f:${sticky.field}`]) {
    warnings.push({ message: `${describe(ref)}: ${sticky.error.message}` });
    unowned = subtract(unowned, { 'f:spec': { [`f:${sticky.field}`]: {} } });
  }
  if (isLeaf(unowned)) return warnings;
  const why = 'the API server keeps such a value or fills it in. To change it, set another in the manifest';
  return [...warnings, { message: stays(unowned, why) }];
}
