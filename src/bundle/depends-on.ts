import { Stalled, type Context } from '../operator/index.js';
import { BUNDLE, type Bundle } from './spec.js';

/** Each is a read and a watch. */
const MOST_FOLLOWED = 256;

interface BundleName {
  namespace: string;
  name: string;
}

export const bundleKey = ({ namespace, name }: BundleName): string => `${namespace}/${name}`;

export const namedInDependsOn = ({ metadata, spec }: Bundle): BundleName[] =>
  (spec.dependsOn ?? []).map(({ name, namespace = metadata.namespace }) => ({ namespace, name }));

export function isReady({ metadata, status }: Bundle): boolean {
  const ready = status?.conditions?.find(({ type }: { type: string }) => type === 'Ready');
  return ready?.status === 'True' && ready.observedGeneration === metadata.generation;
}

/** What the Bundle's next rollout waits for, if anything. It throws for a cycle. */
export async function awaitedDependencies(bundle: Bundle, context: Context): Promise<string | undefined> {
  const reads = new Map<string, Promise<Bundle | undefined>>();
  const read = (id: BundleName): Promise<Bundle | undefined> => {
    const reading = reads.get(bundleKey(id)) ?? context.read<Bundle>({ ...BUNDLE, ...id });
    reads.set(bundleKey(id), reading);
    return reading;
  };
  // Further up the chain may be Bundles that this account cannot read.
  const cycle = await chainTo(bundle, bundle, (id) => read(id).catch(() => undefined));
  if (cycle)
    throw new Stalled(`dependsOn has a cycle: ${cycle.join(' → ')}. Remove one of these dependencies`, {
      reason: 'DependencyCycle',
    });

  const awaited: string[] = [];
  for (const id of namedInDependsOn(bundle)) {
    const other = await read(id);
    const state = !other
      ? 'does not exist'
      : other.metadata.deletionTimestamp
        ? 'is being deleted'
        : !isReady(other) && 'is not ready';
    if (state) awaited.push(`Bundle ${bundleKey(id)}, which ${state}`);
  }
  return awaited.length > 0 ? `waiting for ${awaited.join(', and for ')}` : undefined;
}

/** The names along a chain of `dependsOn` from one Bundle to another, if there is one. */
export async function chainTo(
  goal: Bundle,
  start: Bundle,
  read: (id: BundleName) => Promise<Bundle | undefined>,
): Promise<string[] | undefined> {
  const seen = new Set<string>();
  const pending = [{ bundle: start, chain: [bundleKey(start.metadata)] }];
  for (const { bundle, chain } of pending) {
    for (const id of namedInDependsOn(bundle)) {
      const name = bundleKey(id);
      if (name === bundleKey(goal.metadata)) return [...chain, name];
      if (seen.has(name) || seen.size >= MOST_FOLLOWED) continue;
      seen.add(name);
      const next = await read(id);
      if (next) pending.push({ bundle: next, chain: [...chain, name] });
    }
  }
  return undefined;
}
