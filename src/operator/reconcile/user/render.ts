import { toJson } from '../../../manifest/json.js';
import { isDnsLabel } from '../../../manifest/identity.js';
import { textAt, valueAt, type ObjectInput } from '../../../manifest/object.js';
import type { Rendering } from '../step/memory.js';
import { callWithContext, sourceApiOf, type ReadAccess } from './call.js';
import type { ReconcileContext } from '../step/context.js';
import { hashJson } from '../api/revision.js';
import { Stalled, Waiting } from '../api/errors.js';
import { fitDelayMs } from '../step/limits.js';
import type { RenderedSet, Settings } from '../api/options.js';
import { intervalOf } from '../owner/settings.js';
import { readSource, sizeOfSources, type RenderSource } from '../step/sources.js';
import { afterThrow, asError, type RenderOutput, type StepResult } from '../step/result.js';

export interface Prepared extends Pick<Rendering, 'seedKey' | 'size'> {
  rendered: RenderOutput;
  /** Of `preflight` and `render`. */
  sources: readonly RenderSource[];
  /** A hash of both. */
  digest: string;
  renderAgain: StepResult['renderAgain'];
}

/** In characters, for a render that is never turned into text. */
const TYPICAL_OBJECT = 2000;

/** Runs `preflight`, and `render` unless its last answer still stands: repairing drift then needs no fetch. */
export async function preflightAndRender(
  context: ReconcileContext,
  settings: Settings,
  access: ReadAccess,
): Promise<Prepared | StepResult> {
  const { cache, handle, options, thisStep } = context;
  const last = thisStep.rendering ?? cache.renderings.get(handle.id.uid);
  const stands = async (): Promise<boolean> =>
    last !== undefined && stillStands(context, settings, access, last);
  if (last?.refused && (await stands())) return resultOf(last, last.sources);
  if (last?.refused) cache.renderings.delete(handle.id.uid);

  const checked = await callWithContext(context, access, options.preflight);
  if ('thrown' in checked) {
    const output = asError(checked.thrown);
    const refusal = { ...renderingOf(context, access, output, checked.sources), refused: true } as const;
    // Any other refusal is asked for again at each step.
    return resultOf(output instanceof Stalled ? remembered(context, refusal) : refusal, checked.sources);
  }
  if (last && !last.refused && (await stands())) return resultOf(last, [...checked.sources, ...last.sources]);

  cache.renderings.delete(handle.id.uid);
  const called = await callWithContext(context, access, options.render);
  const output = 'thrown' in called ? asError(called.thrown) : outputOf(called.value, context.warn);
  const sources = [...checked.sources, ...called.sources];
  thisStep.rendering = remembered(context, {
    ...renderingOf(context, access, output, sources),
    seedKey: called.seedKey,
  });
  return resultOf(thisStep.rendering, sources);
}

function resultOf(rendering: Rendering, sources: readonly RenderSource[]): Prepared | StepResult {
  const { output, digest, seedKey, size, refused } = rendering;
  const found = { sources, digest, renderAgain: renderAgainOf(rendering) };
  return output instanceof Error
    ? { ...afterThrow(refused ? 'PreflightFailed' : 'RenderFailed', output), ...found }
    : { rendered: output, seedKey, size, ...found };
}

const renderingOf = (
  { intent }: ReconcileContext,
  { seedUid }: ReadAccess,
  output: Rendering['output'],
  sources: readonly RenderSource[],
): Rendering => ({
  output,
  digest: '',
  sources,
  intent: intent.whole,
  seedUid,
  at: performance.now(),
  size: 1 + (output instanceof Error ? 0 : output.objects.length * TYPICAL_OBJECT),
});

/** Keeps a rendering for later steps, with its digest, if they can use it. */
function remembered({ cache, handle, loop, signal }: ReconcileContext, rendering: Rendering): Rendering {
  const { output, sources } = rendering;
  // What `render` applies itself, only another call of it can repair.
  if (!loop || signal.aborted || 'recorded' in output) return rendering;

  const text = output instanceof Error ? nameOf(output) : textOf(output);
  if (text === undefined) return rendering;
  // With the same `inputs`, two renders may differ in random values and still ask for the same.
  const named =
    output instanceof Error || output.inputs === undefined ? undefined : [output.inputs, output.revision];
  const cached = { ...rendering, digest: digestOf(named ?? text, sources), size: text.length };
  cache.renderings.set(handle.id.uid, cached, { size: text.length + sizeOfSources(sources) });
  return cached;
}

const nameOf = (thrown: Error): string => toJson([thrown.name, textAt(thrown, 'reason'), thrown.message]);

const digestOf = (output: unknown, sources: readonly RenderSource[]): string =>
  hashJson([output, sources.map(({ query, version }) => toJson([query, version])).sort()]);

function renderAgainOf({ output, at }: Pick<Rendering, 'output' | 'at'>): StepResult['renderAgain'] {
  const asked =
    output instanceof Error ? output instanceof Waiting && output.retryAfterMs : output.requeueAfterMs;
  const afterMs = fitDelayMs(asked);
  return afterMs === undefined ? undefined : { from: at, afterMs };
}

export function outputOf(returned: unknown, warn: ReconcileContext['warn']): RenderOutput | Error {
  if (Array.isArray(returned)) return { objects: returned as ObjectInput[] };
  const record = valueAt(returned, 'record');
  if (!Array.isArray(record ?? valueAt(returned, 'objects')))
    return new Error('render must return a list of objects, { objects }, or { record: objects }');

  const given = returned as RenderedSet;
  const { state, requeueAfterMs, inputs } = given;
  const namespace: unknown = given.namespace ?? undefined;
  if (namespace !== undefined && (typeof namespace !== 'string' || !isDnsLabel(namespace)))
    return new Error(`render returned the namespace ${JSON.stringify(namespace)}, which is not a valid name`);
  if (requeueAfterMs !== undefined && requeueAfterMs !== Infinity && fitDelayMs(requeueAfterMs) === undefined)
    warn('the requeueAfterMs that render returned is no number, and is ignored', 'RenderWarning');
  const extras = { namespace, state, requeueAfterMs };
  if (record) return { objects: record as ObjectInput[], recorded: true, ...extras };
  const { objects, revision, sensitive } = given;
  // The same inputs in another namespace are other objects.
  const placed = inputs !== undefined && namespace ? `${inputs} ${namespace}` : inputs;
  return { objects, revision, sensitive, inputs: placed, ...extras };
}

/** Undefined for objects that are not JSON as they stand, such as cdk8s's. The apply converts or refuses them. */
function textOf({ state, requeueAfterMs, ...output }: RenderOutput): string | undefined {
  try {
    return toJson(output);
  } catch {
    return undefined;
  }
}

async function stillStands(
  context: ReconcileContext,
  settings: Settings,
  { account, seedUid }: ReadAccess,
  last: Rendering,
): Promise<boolean> {
  if (last.intent !== context.intent.whole || last.seedUid !== seedUid) return false;
  const inThisStep = last.at >= context.startedAt;
  if (!inThisStep && !mayReuse(context, settings, last)) return false;
  const api = sourceApiOf(context, account);
  const same = async ({ query, version }: RenderSource): Promise<boolean> =>
    (await readSource(api, query, 'metadata')).version === version;
  return (await Promise.all(last.sources.map(same))).every(Boolean);
}

function mayReuse({ loop, state }: ReconcileContext, settings: Settings, last: Rendering): boolean {
  const { output, at } = last;
  if (!loop || loop.cause === 'owner') return false;
  if (output instanceof Stalled) return true;
  if (performance.now() - at >= Math.min(intervalOf(settings), renderAgainOf(last)?.afterMs ?? Infinity))
    return false;
  // A member's status may change every second, which must not call a failing `render` as often.
  if (output instanceof Error && !(output instanceof Waiting)) return loop.cause === 'recheck';
  return loop.cause !== 'timer' || state.polling;
}
