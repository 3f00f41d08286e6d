import { InputError } from '../manifest/errors.js';
import type { Manifest } from '../manifest/object.js';

export interface ChartCapabilities {
  /** Such as `v1.34.2`. */
  version: string;
  /** Spelled as in Helm: both `apps/v1` and `apps/v1/Deployment`. */
  apiVersions: readonly string[];
}

export interface CapabilityOverrides {
  kubeVersion?: string;
  apiVersions?: readonly string[];
}

/** The cluster's capabilities, with the given version in place of the cluster's and the given API versions added. */
export function withOverrides(
  cluster: ChartCapabilities,
  { kubeVersion, apiVersions = [] }: CapabilityOverrides,
): ChartCapabilities {
  const version = (kubeVersion || cluster.version).replace(/^v?(\d+\.\d+)$/, '$1.0').replace(/^v?/, 'v');
  if (!/^v\d+\.\d+\./.test(version)) {
    throw new InputError(`kubeVersion ${JSON.stringify(kubeVersion)} is not a version such as 1.34.0`);
  }
  return { version, apiVersions: [...new Set([...cluster.apiVersions, ...apiVersions])].sort() };
}

/** Splits `apps/v1/Deployment`, `apps/v1`, `v1/Pod` or `v1`. */
function splitCapability(text: string): { group: string; version: string; kind?: string } {
  const parts = text.split('/');
  const kind = parts.length > 1 && /^[A-Z]/.test(parts.at(-1) ?? '') ? parts.pop() : undefined;
  const version = parts.pop() ?? '';
  return { group: parts.join('/'), version, kind };
}

/** The API versions that a chart may test for: those of the groups that its text names. */
export function testedBy(chartText: string, apiVersions: readonly string[]): string[] {
  if (!chartText.includes('APIVersions')) return [];
  const groups = new Set(apiVersions.map((one) => splitCapability(one).group));
  const named = new Set([...groups].filter((group) => chartText.includes(group)));
  return apiVersions.filter((one) => named.has(splitCapability(one).group));
}

interface CrdSpec {
  group?: unknown;
  names?: { kind?: unknown };
  versions?: unknown;
}

/** The API versions that the CRDs among these objects bring. */
export function apiVersionsOfCrds(objects: readonly Manifest[]): string[] {
  return objects.flatMap(({ kind, spec }) => {
    const { group, names, versions } = (spec ?? {}) as CrdSpec;
    if (kind !== 'CustomResourceDefinition' || !Array.isArray(versions)) return [];
    return (versions as ({ name?: unknown; served?: unknown } | null)[]).flatMap((version) => {
      const groupVersion = `${String(group)}/${String(version?.name)}`;
      return version?.served ? [groupVersion, `${groupVersion}/${String(names?.kind)}`] : [];
    });
  });
}

/** What a cluster with these capabilities answers at `/version`. */
export function versionDocument({ version }: ChartCapabilities): object {
  const [major, minor] = version.slice(1).split('.');
  return { gitVersion: version, major, minor };
}

/** What a cluster with these capabilities answers at `/api` or `/apis`, as aggregated discovery. */
export function discoveryDocument({ apiVersions }: ChartCapabilities, path: '/api' | '/apis'): object {
  const groups = new Map<string, Map<string, object[]>>();
  for (const { group, version, kind } of apiVersions.map(splitCapability)) {
    if ((group === '') !== (path === '/api')) continue;
    const versions = groups.get(group) ?? new Map<string, object[]>();
    const resources = versions.get(version) ?? [];
    // For capabilities, helm reads only the kind.
    if (kind) resources.push({ resource: kind.toLowerCase(), responseKind: { group, version, kind } });
    groups.set(group, versions.set(version, resources));
  }
  const items = Array.from(groups, ([name, versions]) => ({
    metadata: { name },
    versions: Array.from(versions, ([version, resources]) => ({ version, resources })),
  }));
  return { apiVersion: 'apidiscovery.k8s.io/v2', kind: 'APIGroupDiscoveryList', items };
}
