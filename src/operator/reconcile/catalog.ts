import type { Catalog } from '../../kube/discovery.js';
import { apiVersionOf } from '../../manifest/identity.js';
import { hashJson } from './intent.js';

const summaries = new WeakMap<Catalog, { apiVersions: string[]; hash: string }>();

/** What a cluster serves, in Helm's spelling. An API that is down still counts, though its kinds are unknown. */
export function summarizeCatalog(catalog: Catalog): { apiVersions: readonly string[]; hash: string } {
  const known = summaries.get(catalog);
  if (known) return known;
  const kinds = catalog.all().flatMap((one) => [apiVersionOf(one), `${apiVersionOf(one)}/${one.kind}`]);
  const apiVersions = [...new Set([...kinds, ...catalog.stale.map(apiVersionOf)])].sort();
  const summary = { apiVersions, hash: hashJson(apiVersions) };
  summaries.set(catalog, summary);
  return summary;
}
