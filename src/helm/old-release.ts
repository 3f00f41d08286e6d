import { nameOf } from '../ledger/format.js';
import { valueAt } from '../manifest/object.js';
import type { ChartContext } from './options.js';

/** Warns while Helm has a record of the release that the inventory holds, or is about to adopt. */
export async function warnOfHelmRelease(
  context: ChartContext,
  release: { namespace: string; name: string },
): Promise<void> {
  const { adopts, nextRollout } = context.inventory;
  if (!adopts && nextRollout === 'install') return;
  const { namespace, name } = release;
  const selector = `owner=helm,name=${name}`;
  const query = new URLSearchParams({ labelSelector: selector, limit: '1' });
  // An account that may not list Secrets gets no items, and no warning.
  const { body } = await context.get(`/api/v1/namespaces/${namespace}/secrets?${query.toString()}`);
  const records = valueAt(body, 'items');
  if (!Array.isArray(records) || records.length === 0) return;
  context.event({
    type: 'Warning',
    reason: 'HelmReleaseRemains',
    message:
      `Helm still has a record of the release ${nameOf(release)}, so "helm uninstall" would delete the members. ` +
      `Save its values, then delete the record and its history: kubectl delete secret -n ${namespace} -l ${selector}`,
  });
}
