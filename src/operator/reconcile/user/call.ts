import type { Catalog } from '../../../kube/discovery.js';
import { untilAborted } from '../../../kube/signals.js';
import { InputError } from '../../../manifest/errors.js';
import type { Context, Owner, OwnerEvent } from '../api/options.js';
import { apiAs, memberNamespaceOf, type ReconcileContext } from '../step/context.js';
import { readSource, type RenderSource, type SourceApi, type SourceQuery } from '../step/sources.js';
import { valueAt } from '../../../manifest/object.js';
import { fitMessage, fitReason } from '../step/limits.js';
import type { Provenance } from '../step/seed.js';
import { getPath } from './api-get.js';

/** On whose behalf the user's functions read. */
export interface ReadAccess extends Provenance {
  account: string | undefined;
}

export function sourceApiOf(context: ReconcileContext, account: string | undefined): SourceApi {
  const { client, discovery } = context.api;
  let catalog: Promise<Catalog> | undefined;
  return {
    ...apiAs(context, account),
    catalog: () => (catalog ??= discovery.catalog(client, () => context.loop?.followsCatalog === true)),
  };
}

/** What a function asked on the way. `seedKey` is set if it used the seed. */
interface Asked {
  sources: RenderSource[];
  seedKey?: string;
}

/** Calls `preflight`, `render`, `status` or `finalize`, and gives what it returned or threw. */
export async function callWithContext<T>(
  context: ReconcileContext,
  access: ReadAccess,
  call: ((owner: Owner, context: Context) => T | Promise<T>) | undefined,
): Promise<Asked & ({ value: T | undefined } | { thrown: unknown })> {
  if (!call) return { sources: [], value: undefined };
  const { account } = access;
  let seedKey: string | undefined;
  const api = sourceApiOf(context, account);
  const sources: RenderSource[] = [];
  const answer = async (query: SourceQuery): Promise<unknown> => {
    const source = await readSource(api, query, 'whole');
    sources.push(source);
    if ('error' in source) throw source.error;
    return source.value;
  };
  const home = memberNamespaceOf(context);
  const offered: Context = {
    name: context.handle.id.name,
    namespace: home,
    inventory: { ...access.inventory },
    signal: context.signal,
    ...questionsOf(home, answer),
    get: (path) => getPath(api.client, path),
    seed: async () => {
      const derived = await context.cache.seeds.of(context.api.client, access);
      seedKey = derived.seedKey;
      return derived.seed;
    },
    event: (event) => context.state.authorsEvents.add(fitEvent(event)),
  };
  return untilAborted(context.signal, () => call(context.owner, offered)).then(
    (value) => ({ sources: [...sources], seedKey, value }),
    (thrown: unknown) => ({ sources: [...sources], thrown }),
  );
}

/** The functions of a Context that ask the cluster something. `home` is their default namespace. */
export function questionsOf(
  home: string,
  answer: (query: SourceQuery) => Promise<unknown>,
): Pick<Context, 'read' | 'list' | 'serves' | 'capabilities'> {
  const ask = async <A>(query: SourceQuery): Promise<A> => {
    checkQuery(query);
    return structuredClone(await answer(query)) as A;
  };
  return {
    read: ({ apiVersion, kind, namespace = home, name }) =>
      ask({ verb: 'read', apiVersion, kind, namespace, name }),
    list: ({ apiVersion, kind, namespace = home, selector }) =>
      ask({ verb: 'list', apiVersion, kind, namespace, selector }),
    serves: ({ apiVersion, kind }) => ask({ verb: 'serves', apiVersion, kind }),
    capabilities: () => ask({ verb: 'capabilities' }),
  };
}

/** An Event of no known type is a Warning, so that it is not overlooked. */
export const fitEvent = (event: unknown): OwnerEvent => ({
  type: valueAt(event, 'type') === 'Normal' ? 'Normal' : 'Warning',
  reason: fitReason(valueAt(event, 'reason'), 'Unspecified'),
  // It is cut to an Event's length later, after it is masked.
  message: fitMessage(valueAt(event, 'message'), Infinity),
});

/** A `read` with no name, as from a spec that lacks the field, would fetch the whole collection. */
function checkQuery(query: SourceQuery): void {
  const fields = Object.entries<unknown>(query).filter(([field]) => /^(apiVersion|kind|name)$/.test(field));
  const missing = fields.filter(([, value]) => typeof value !== 'string' || value === '');
  if (missing.length > 0)
    throw new InputError(
      `${query.verb} needs an object with ${missing.map(([field]) => field).join(' and ')}`,
    );
}
