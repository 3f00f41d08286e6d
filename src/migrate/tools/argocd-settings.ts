import { keepMarkers, SYNC_OPTIONS } from '../../inventory/member/keep-markers.js';
import { keyOf } from '../../manifest/identity.js';
import { itemsAt, textAt, valueAt } from '../../manifest/object.js';
import type { LiveObject } from '../candidate.js';
import { ignoredFieldsWarning, pausedWarning, type Forbidden } from '../intent.js';
import { listedCandidate, type StoredRecord } from '../legacy-record.js';

const SKIP_RECONCILE = 'argocd.argoproj.io/skip-reconcile';

const syncOptionsOf = ({ object }: StoredRecord): string[] =>
  itemsAt(object, 'spec', 'syncPolicy', 'syncOptions').map(String);

export function applicationForbids(record: StoredRecord): (member: LiveObject) => Forbidden {
  const defaults = keepMarkers({ annotations: { [SYNC_OPTIONS]: syncOptionsOf(record).join() } });
  const neverPrunes = valueAt(record.object, 'spec', 'syncPolicy', 'automated', 'prune') === false;
  const unpruned = new Set(
    itemsAt(record.object, 'status', 'resources')
      .filter((item) => valueAt(item, 'requiresPruning') === true)
      .map((item) => keyOf({ ...listedCandidate(record, item), namespace: textAt(item, 'namespace') ?? '' })),
  );
  return ({ ref, metadata }) => {
    // A resource's own option outweighs the Application's.
    const own = metadata.annotations?.[SYNC_OPTIONS]?.split(',') ?? [];
    const byDefault = (option: string, marker: string | undefined): string | undefined =>
      own.some((text) => text.trim().startsWith(option))
        ? undefined
        : marker?.replace(`${SYNC_OPTIONS}:`, "the Application's");
    return {
      prune:
        byDefault('Prune=', defaults.prune) ??
        (neverPrunes ? "the Application's automated.prune: false" : undefined) ??
        (unpruned.has(keyOf(ref)) ? 'requiresPruning (Argo CD has not pruned it)' : undefined),
      delete: byDefault('Delete=', defaults.delete),
    };
  };
}

export function applicationNotCarried(record: StoredRecord): string[] {
  const { object, metadata } = record;
  const has = (finalizer: string): boolean =>
    metadata.finalizers?.some((each) => each.startsWith(`${finalizer}-finalizer.argocd.argoproj.io`)) ??
    false;
  const ignored = itemsAt(object, 'spec', 'ignoreDifferences').flatMap((rule) => {
    const target = [textAt(rule, 'kind'), textAt(rule, 'name')].filter(Boolean).join(' ');
    return [
      ...itemsAt(rule, 'jsonPointers'),
      ...itemsAt(rule, 'jqPathExpressions'),
      ...itemsAt(rule, 'managedFieldsManagers').map((manager) => `what ${String(manager)} sets`),
    ].map((field) => `${String(field)} of ${target}`);
  });
  const options = syncOptionsOf(record);
  const prunesOnRequest =
    valueAt(object, 'spec', 'syncPolicy', 'automated', 'prune') === undefined &&
    !options.some((option) => /^Prune=(false|confirm)$/.test(option));
  return [
    ignored.length > 0 && ignoredFieldsWarning("the Application's ignoreDifferences", ignored),
    metadata.annotations?.[SKIP_RECONCILE] === 'true' && pausedWarning(SKIP_RECONCILE),
    prunesOnRequest &&
      'the Application has no automated.prune, so Argo CD pruned only on request. An apply prunes whatever its manifests leave out',
    !has('resources') &&
      'the Application has no resources-finalizer, so deleting it would have left its objects. "inventory delete" deletes them',
    options.includes('PrunePropagationPolicy=orphan') &&
      "the Application's PrunePropagationPolicy=orphan is not carried over: what a pruned object owns is deleted with it",
    (has('pre-delete') || has('post-delete')) &&
      "the Application's PreDelete and PostDelete hooks are not carried over, since only its source holds them. They run on delete once an apply has had them in its manifests",
  ].filter((warning) => warning !== false);
}
