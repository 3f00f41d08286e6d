import { toJson } from '../../../manifest/json.js';
import { valueAt, type ObjectInput } from '../../../manifest/object.js';
import type { Rendering } from '../step/memory.js';
import { callWithContext, sourceApiOf, type HookAccess } from './call.js';
import type { ReconcileContext } from '../step/context.js';
import { hashJson } from '../api/revision.js';
import type { Settings } from '../api/options.js';
import { intervalOf } from '../owner/settings.js';
import { readSource, type RenderSource } from '../step/sources.js';
import { asError, stepFailure, type RenderOutput, type StepResult } from '../step/result.js';

export interface Prepared {
  rendered: RenderOutput;
  /** Of `preflight` and `render`. */
  sources: readonly RenderSource[];
  /** A hash of both. */
  digest: string;
}

/** Runs `preflight`, and `render` unless its last answer still stands: repairing drift then needs no fetch. */
export async function preflightAndRender(
  context: ReconcileContext,
  settings: Settings,
  access: HookAccess,
): Promise<Prepared | StepResult> {
  const checked = await callWithContext(context, access, context.options.preflight);
  if ('thrown' in checked)
    return { ...stepFailure('PreflightFailed', checked.thrown), sources: checked.sources };

  const last = context.cache.renderings.get(context.handle.id.uid);
  const reusable = last && !access.known && (await stillStands(context, settings, access, last));
  const { output, digest, ...rendering } = reusable ? last : await render(context, access, checked.sources);
  const sources = reusable ? [...checked.sources, ...rendering.sources] : rendering.sources;
  return output instanceof Error
    ? { ...stepFailure('RenderFailed', output), sources }
    : { rendered: output, sources, digest };
}

async function render(
  context: ReconcileContext,
  access: HookAccess,
  earlier: RenderSource[],
): Promise<Rendering> {
  const { cache, handle, intent, loop, signal } = context;
  cache.renderings.delete(handle.id.uid);
  const called = await callWithContext(context, access, context.options.render);
  const output = 'thrown' in called ? asError(called.thrown) : outputOf(called.value);
  const sources = [...earlier, ...called.sources];
  const rendering = {
    output,
    digest: '',
    sources,
    intent: intent.whole,
    seedUid: access.seedUid,
    at: performance.now(),
  };
  // What `render` applies itself, only another call of it can repair.
  if (!loop || signal.aborted || 'recorded' in output) return rendering;

  const text = output instanceof Error ? output.message : textOf(output);
  if (text === undefined) return rendering;
  const versions = sources.map(({ query, version }) => toJson([query, version])).sort();
  // With the same `inputs`, two renders may differ in random values and still ask for the same.
  const named =
    output instanceof Error || output.inputs === undefined ? undefined : [output.inputs, output.revision];
  const digest = hashJson([named ?? text, versions]);
  const size =
    text.length + toJson(sources.map(({ query, value }) => query.verb !== 'capabilities' && value)).length;
  cache.renderings.set(handle.id.uid, { ...rendering, digest }, { size });
  return { ...rendering, digest };
}

function outputOf(returned: unknown): RenderOutput | Error {
  if (Array.isArray(returned)) return { objects: returned as ObjectInput[] };
  const record = valueAt(returned, 'record');
  if (Array.isArray(record)) return { objects: record as ObjectInput[], recorded: true };
  if (Array.isArray(valueAt(returned, 'objects'))) return returned as RenderOutput;
  return new Error('render must return a list of objects, { objects }, or { record: objects }');
}

/** Undefined for objects that are not JSON as they stand, such as cdk8s's. The apply converts or refuses them. */
function textOf(output: RenderOutput): string | undefined {
  try {
    return toJson(output);
  } catch {
    return undefined;
  }
}

async function stillStands(
  context: ReconcileContext,
  settings: Settings,
  { account, seedUid }: HookAccess,
  last: Rendering,
): Promise<boolean> {
  if (last.intent !== context.intent.whole || last.seedUid !== seedUid) return false;
  const inThisStep = last.at >= context.startedAt;
  if (!inThisStep && (!mayReuse(context, last) || performance.now() - last.at >= intervalOf(settings)))
    return false;
  const api = sourceApiOf(context, account);
  const same = async ({ query, version }: RenderSource): Promise<boolean> =>
    (await readSource(api, query, 'metadata')).version === version;
  return (await Promise.all(last.sources.map(same))).every(Boolean);
}

function mayReuse({ loop, state }: ReconcileContext, { output }: Rendering): boolean {
  // A member's status may change every second, which must not call a failing `render` as often.
  if (output instanceof Error) return loop?.cause === 'recheck';
  const polling = state.ready?.reason === 'Progressing' || state.ready?.reason === 'Unhealthy';
  return loop?.cause === 'timer' ? polling : loop !== undefined && loop.cause !== 'owner';
}
