import type { Depth } from '../kube/reader.js';
import { refTo, type Stored } from '../kube/resource.js';
import { served } from '../kube/watch.js';
import { splitApiVersion } from '../manifest/identity.js';
import { toJson } from '../manifest/json.js';
import { valueAt, type Manifest } from '../manifest/object.js';
import { accountUser } from './account.js';
import type { Context, Rendered, Settings } from './hooks.js';
import { hashOf, intentOf } from './intent.js';
import type { Rendering, Source } from './memory.js';
import { seedOf } from './seed.js';
import { untilAborted } from './signals.js';
import { homeOf, type Task } from './task.js';

export const intervalOf = ({ intervalMs = 5 * 60_000 }: Settings): number => intervalMs;

export function contextOf(task: Task, settings: Settings): Context {
  return {
    signal: task.signal,
    seed: () => seedOf(task),
    read: async ({ apiVersion, kind, namespace = homeOf(task), name }) => {
      const source: Source = { ...splitApiVersion(apiVersion), kind, namespace, name };
      if (!(await served(task.api, source)).namespaced) source.namespace = '';
      task.sources.push(source);
      const object = await readSource(task, settings, source, 'whole');
      source.resourceVersion = object?.metadata.resourceVersion;
      return object as Manifest | undefined;
    },
  };
}

/** Calls the hook, unless its last answer still stands: repairing drift then needs no fetch. */
export async function render(task: Task, settings: Settings): Promise<Rendered> {
  const { renderings } = task.memory;
  const { uid } = task.subject.id;
  const intent = hashOf(intentOf(task.owner as unknown as Stored));
  const last = renderings.get(uid);
  if (last?.intent === intent && (await stillStands(task, settings, last))) {
    task.sources.push(...last.sources);
    return last.rendered;
  }

  renderings.delete(uid);
  const rendered = await untilAborted(task.signal, () =>
    task.options.render(task.owner, contextOf(task, settings)),
  );
  if (Array.isArray(rendered)) {
    const rendering = { rendered, intent, sources: [...task.sources], at: performance.now() };
    if (task.loop) renderings.set(uid, rendering, { size: toJson(rendered).length });
  } else if (!Array.isArray(valueAt(rendered, 'record'))) {
    throw new Error('render must return a list of objects, or { record: objects }');
  }
  return rendered;
}

async function stillStands(task: Task, settings: Settings, last: Rendering): Promise<boolean> {
  const early = task.loop && (task.loop.watched || task.history.ready?.reason === 'Progressing');
  if (!early || performance.now() - last.at >= intervalOf(settings)) return false;
  const same = async (source: Source): Promise<boolean> =>
    (await readSource(task, settings, source, 'metadata'))?.metadata.resourceVersion ===
    source.resourceVersion;
  // If a source cannot be read, the hook gets to say what that means.
  return (await Promise.all(last.sources.map((source) => same(source).catch(() => false)))).every(Boolean);
}

async function readSource(
  task: Task,
  { serviceAccountName }: Settings,
  source: Source,
  depth: Depth,
): Promise<Stored | undefined> {
  const client = task.api.client.with({ as: accountUser(homeOf(task), serviceAccountName) });
  return client.reader.get(refTo(await served(task.api, source), source.namespace, source.name), depth);
}
