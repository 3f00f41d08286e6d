import { LRUCache } from 'lru-cache';
import { apiVersionOf } from '../manifest/identity.js';
import type { Client } from './client.js';
import type { Endpoint } from './resource.js';

export interface Resource extends Endpoint {
  namespaced: boolean;
  verbs: string[];
  /** The lower-case words that name it on a command line. */
  aliases: string[];
  subresources: string[];
}

interface GroupDiscovery {
  metadata?: { name?: string };
  versions?: {
    version: string;
    freshness?: string;
    resources?: {
      resource: string;
      singularResource?: string;
      responseKind?: { kind: string };
      scope: string;
      verbs?: string[];
      shortNames?: string[];
      subresources?: { subresource: string }[];
    }[];
  }[];
}

/** What the cluster served at one moment. */
export class Catalog {
  /** The group versions whose API is down. Nothing can be concluded about their kinds. */
  readonly stale: { group: string; version: string }[] = [];
  /** By group and kind, the preferred version first. */
  private readonly kinds = new Map<string, Resource[]>();

  constructor(groups: GroupDiscovery[]) {
    for (const { metadata, versions = [] } of groups) {
      const group = metadata?.name ?? '';
      for (const { version, freshness, resources = [] } of versions) {
        if (freshness === 'Stale') this.stale.push({ group, version });
        for (const served of freshness === 'Stale' ? [] : resources) {
          const kind = served.responseKind?.kind;
          if (!kind) continue;
          const resource = {
            group,
            version,
            kind,
            plural: served.resource,
            namespaced: served.scope === 'Namespaced',
            verbs: served.verbs ?? [],
            aliases: [
              served.resource,
              served.singularResource ?? '',
              kind.toLowerCase(),
              ...(served.shortNames ?? []),
            ],
            subresources: (served.subresources ?? []).map(({ subresource }) => subresource),
          };
          this.kinds.set(`${group}/${kind}`, [...(this.kinds.get(`${group}/${kind}`) ?? []), resource]);
        }
      }
    }
  }

  /** In that version, or in the preferred one if none is given. */
  find(group: string, kind: string, version?: string): Resource | undefined {
    const versions = this.kinds.get(`${group}/${kind}`);
    return version === undefined ? versions?.[0] : versions?.find((resource) => resource.version === version);
  }

  /** By any of kubectl's spellings: `deploy`, `Deployment`, `deployments.apps`, `deployments.v1.apps`. */
  spelled(spelling: string): Resource | undefined {
    const [word = '', ...rest] = spelling.toLowerCase().split('.');
    const qualifier = rest.join('.');
    return this.all().find(({ aliases, group, version }) => {
      const qualifiers = ['', group, version, `${version}.${group}`];
      return word !== '' && aliases.includes(word) && qualifiers.includes(qualifier);
    });
  }

  /** Each kind in each of its versions. */
  all(): Resource[] {
    return [...this.kinds.values()].flat();
  }

  /** Each kind that is stored, in its preferred version. */
  stored(): Resource[] {
    return [...this.kinds.values()]
      .flatMap((versions) => versions.slice(0, 1))
      .filter(({ verbs }) => verbs.includes('list') && verbs.includes('delete'));
  }

  /** Why a kind of this group may be missing, if its API is down. */
  outage(group: string): string | undefined {
    const down = this.stale.find((stale) => stale.group === group);
    return down && `the API ${apiVersionOf(down)} is unavailable`;
  }
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(',');

/** The process's cache of the catalog. */
export class Discovery {
  private readonly cache = new LRUCache<'catalog', Catalog>({ max: 1, ttl: 10 * 60_000 });

  /** The cached catalog if it is `enough`, else a fresh one: only a fresh one can show that a kind is missing. */
  async catalog(client: Client, enough: (catalog: Catalog) => boolean = () => true): Promise<Catalog> {
    const cached = this.cache.get('catalog');
    return cached && enough(cached) ? cached : this.refresh(client);
  }

  async refresh(client: Client): Promise<Catalog> {
    const lists = await Promise.all(
      ['/api', '/apis'].map((path) =>
        client.request<{ items?: GroupDiscovery[] }>({ method: 'GET', path, accept: AGGREGATED }),
      ),
    );
    const catalog = new Catalog(
      lists.flatMap(({ items }) => {
        if (!items)
          throw new Error('the cluster has no aggregated discovery: it needs Kubernetes 1.29 or later');
        return items;
      }),
    );
    this.cache.set('catalog', catalog);
    return catalog;
  }
}
