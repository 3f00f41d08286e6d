import type { Entries } from '../../ledger/entry.js';
import { RECREATE, roleOf } from '../../manifest/annotations.js';
import { digest } from '../../manifest/digest.js';
import { InputError } from '../../manifest/errors.js';
import { isCrd, describe, keyOf, RBAC } from '../../manifest/identity.js';
import { toJson } from '../../manifest/json.js';
import type { Normalized } from '../../manifest/normalize.js';
import { healthAnnotationProblems } from '../health/when.js';
import { completeManifest } from '../merge/kinds/quirks.js';
import { hookOf, hookProblems, isJob, isRunnable, runningOf } from '../member/hooks.js';
import { dependenciesOf, waveOf, waveProblems } from '../member/order-annotations.js';
import { isHiddenFromView } from '../observe/unreadable.js';
import type { Run } from '../run/run.js';
import { linkDependencies } from '../plan/dependencies.js';
import { tierOf } from '../member/order.js';
import {
  crossNamespaceProblems,
  withOwnerReference,
  withoutOwnerReference,
} from '../member/owner-references.js';
import { placementProblems, resolve } from './resolve.js';
import { holdsValues, hooksFor, type Input, type Placed, type Wanted } from '../member/wanted.js';
import { roleProblems } from '../member/role.js';

const ARGO_SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';
const FORCED = /(^|,)\s*Force=true\s*(,|$)/;

/** Places the objects on the cluster, tells hooks from members, and links each member to what it depends on. */
export async function resolveInput(
  run: Run,
  objects: readonly Normalized[],
  entries: Entries,
  inputs?: string,
): Promise<Input> {
  const { placed, catalog } = await resolve(run, objects, entries);
  const all = placed.map((object) => toWanted(run, object));
  const members = all.filter(({ hook }) => !hook);
  const hooks = inHookOrder(all.filter(({ hook }) => hook));
  const waved = [...members, ...hooksFor(hooks, 'sync')];
  const before = [...hooksFor(hooks, 'pre-install'), ...hooksFor(hooks, 'pre-upgrade')];
  const { graph, problems, warnings } = linkDependencies(waved, before, catalog);

  const firstWave = waved.reduce((first, { order }) => Math.min(first, order?.wave ?? 0), Infinity);
  const waits = ({ manifest: { metadata } }: Placed): boolean =>
    before.length > 0 ||
    waveOf(metadata.annotations) > firstWave ||
    dependenciesOf(metadata.annotations).length > 0;
  const refused = [
    ...all.flatMap(annotationProblems),
    ...placementProblems(run, waved, waits),
    ...hookPlacementProblems(run, hooks, members),
    ...crossNamespaceProblems(all, entries, run.owner),
    ...problems,
  ];
  if (refused.length > 0) throw new InputError([...new Set(refused)]);
  for (const message of warnings) run.warn(message);

  const gated = hooks.length > 0 || graph.size > 0 || members.some(({ order }) => order?.wave);
  const upstream = new Set([...new Set([...graph.values()].flat())].flatMap((key) => graph.get(key) ?? []));
  // In a large ledger the room is better spent on entries.
  const isSmall = members.length <= 1000;
  const link = (object: Wanted): Wanted => {
    const { ref, manifest } = object;
    const isSecret = inputs !== undefined && !isCrd(ref) && isMasked(run, toJson(manifest));
    const mayHash = !holdsValues(ref) && !isSecret;
    return {
      ...object,
      order: { wave: object.order?.wave, dependsOn: graph.get(keyOf(ref)) },
      isUpstream: upstream.has(keyOf(ref)),
      storesDigest: isJob(ref) || (mayHash && (gated || (isSmall && isHiddenFromView(ref)))),
      standIn: isSecret ? `${keyOf(ref)} ${inputs}` : undefined,
    };
  };
  return {
    members: new Map(members.map((member) => [keyOf(member.ref), link(member)])),
    hooks: hooks.map(link),
  };
}

const isMasked = ({ mask }: Run, text: string): boolean => mask(text) !== text;

function toWanted({ owner, ownerReferences }: Run, placed: Placed): Wanted {
  const { annotations } = placed.manifest.metadata;
  const hook = hookOf(annotations);
  const role = roleOf(annotations);
  const reference = role ? withoutOwnerReference : ownerReferences && !hook && withOwnerReference;
  const object = owner && reference ? reference(placed, owner) : placed;
  const word = annotations?.[RECREATE] ?? String(FORCED.test(annotations?.[ARGO_SYNC_OPTIONS] ?? ''));
  // Helm deletes a hook before it creates it again, so charts count on changing any field of one.
  const replaceable = hook && (holdsValues(placed.ref) || placed.ref.group === RBAC);
  const recreate = word === 'orphan' ? 'Orphan' : word === 'true' || replaceable ? 'Background' : undefined;
  // In V8, keys that are added after a leading spread give each object its own hidden class, which slows every read.
  return {
    hook,
    role,
    runs: hook && runningOf(placed.ref, placed.manifest, hook),
    recreate,
    digest: digest(object.manifest),
    order: { wave: (hook?.isArgo ? hook.weight : waveOf(annotations)) || undefined },
    isUpstream: false,
    storesDigest: false,
    ...object,
    manifest: role === 'patch' ? object.manifest : completeManifest(object.ref, object.manifest),
  };
}

/** Within a weight, Helm goes by name and then kind. Argo CD goes by kind first, also for Helm's hooks beside its own. */
function inHookOrder(hooks: readonly Wanted[]): Wanted[] {
  const weight = ({ hook }: Wanted): number => hook?.weight ?? 0;
  const waves = new Set(hooks.filter(({ hook }) => hook?.isArgo).map(weight));
  return hooks.toSorted((a, b) => {
    const byName = Number(a.ref.name > b.ref.name) - Number(a.ref.name < b.ref.name);
    const byKind = tierOf(a.ref) - tierOf(b.ref);
    return weight(a) - weight(b) || (waves.has(weight(a)) ? byKind || byName : byName || byKind);
  });
}

function annotationProblems({ ref, manifest: { metadata }, origin }: Wanted): string[] {
  const { annotations } = metadata;
  return [
    ...waveProblems(annotations),
    ...hookProblems(annotations),
    ...roleProblems(metadata),
    ...healthAnnotationProblems(annotations),
  ].map((problem) => `${origin}: ${describe(ref)}: ${problem}`);
}

/** A hook may share its name with a member, or with a hook of another event. */
function hookPlacementProblems(run: Run, hooks: readonly Wanted[], members: readonly Wanted[]): string[] {
  const events = new Set(hooks.flatMap(({ hook }) => hook?.events ?? []));
  return [...events].flatMap((event) => {
    // Running it would replace a member that has just been written.
    const runnables = /^post-(install|upgrade)/.test(event)
      ? members.filter(({ ref }) => isRunnable(ref))
      : [];
    const own = hooksFor(hooks, event);
    return placementProblems(
      run,
      [...runnables, ...own],
      (object) => object !== own[0] || !/^pre-(install|upgrade)/.test(event),
    );
  });
}
