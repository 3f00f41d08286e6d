import type { Client } from '../kube/client.js';
import { mergePatch, remove } from '../kube/write.js';
import type { JsonObject } from '../manifest/object.js';
import { shellWord } from '../messages/shell.js';
import type { LiveObject } from './candidate.js';

/** One thing to do so that the old tool leaves the members alone. */
export type RetirementStep = { why: string } & (
  | { type: 'patch'; object: LiveObject; patch: { metadata?: JsonObject; spec?: JsonObject } }
  | { type: 'unlabel'; objects: LiveObject[]; label: string }
  | { type: 'delete'; objects: LiveObject[] }
);

/** No step if the record has none of those finalizers. */
export function dropFinalizers(object: LiveObject, pattern: RegExp, why: string): RetirementStep[] {
  const all = object.metadata.finalizers ?? [];
  const finalizers = all.filter((finalizer) => !pattern.test(finalizer));
  return finalizers.length < all.length
    ? [{ type: 'patch', object, patch: { metadata: { finalizers } }, why }]
    : [];
}

/** The kubectl commands that do a step by hand. */
export function commandsFor(step: RetirementStep): string[] {
  const objects = step.type === 'patch' ? [step.object] : step.objects;
  const rest =
    step.type === 'patch'
      ? ['--type=merge', '-p', JSON.stringify(step.patch)]
      : step.type === 'unlabel'
        ? [`${step.label}-`]
        : [];
  return [...new Set(objects.map(({ ref }) => ref.namespace))].map((namespace) => {
    const names = objects
      .filter(({ ref }) => ref.namespace === namespace)
      .map(({ ref }) => `${ref.kind.toLowerCase()}${ref.group && `.${ref.group}`}/${ref.name}`);
    const verb = step.type === 'unlabel' ? 'label' : step.type;
    const words = ['kubectl', verb, ...(namespace ? ['-n', namespace] : []), ...names, ...rest];
    return `${words.map(shellWord).join(' ')}  # ${step.why}`;
  });
}

/**
 * Each write names the version that was read, or that the step before it wrote. So a record whose controller
 * has put its finalizer back, or has applied more objects, is not deleted. Gives the records that linger.
 */
export async function performSteps(client: Client, steps: RetirementStep[]): Promise<LiveObject[]> {
  const written = new Map<string, string>();
  const guard = ({
    metadata: { uid, resourceVersion },
  }: LiveObject): { uid: string; resourceVersion: string } => ({
    uid,
    resourceVersion: written.get(uid) ?? resourceVersion,
  });
  const lingering: LiveObject[] = [];
  for (const step of steps) {
    if (step.type === 'patch') {
      const { object, patch } = step;
      const guarded = { ...patch, metadata: { ...patch.metadata, ...guard(object) } };
      const { metadata } = await mergePatch(client, object.ref, guarded);
      written.set(metadata.uid, metadata.resourceVersion);
    } else if (step.type === 'unlabel') {
      await client.each(step.objects, async ({ ref, metadata: { uid } }) => {
        await mergePatch(client, ref, { metadata: { uid, labels: { [step.label]: null } } });
      });
    } else {
      for (const object of step.objects)
        if (!(await remove(client, object.ref, guard(object)))) lingering.push(object);
    }
  }
  return lingering;
}
