import {
  ARGO_HOOK,
  HELM_HOOK,
  HOOK,
  HOOK_ANNOTATIONS,
  READY_WHEN,
  WAVE,
} from '../../manifest/annotations.js';
import type { Identity } from '../../manifest/identity.js';
import type { Manifest } from '../../manifest/object.js';
import { keepMarkers } from './keep-markers.js';
import { ARGO_WAVE, isWholeNumber } from './order-annotations.js';

const EVENTS = [
  'pre-install',
  'post-install',
  'pre-upgrade',
  'post-upgrade',
  'pre-delete',
  'post-delete',
] as const;
/** `sync` is Argo CD's: the hook runs in every rollout, in its wave among the members. */
export type HookEvent = (typeof EVENTS)[number] | 'sync';

const NEVER = ['test', 'pre-rollback', 'post-rollback'];
const ARGO_EVENTS = new Map<string, HookEvent[]>([
  ['presync', ['pre-install', 'pre-upgrade']],
  ['sync', ['sync']],
  ['postsync', ['post-install', 'post-upgrade']],
  ['predelete', ['pre-delete']],
  ['postdelete', ['post-delete']],
]);

const [OWN_WEIGHT, HELM_WEIGHT] = [`${HOOK}-weight`, `${HELM_HOOK}-weight`];

/** By the annotation that makes a hook: where its weight is read, first to last. Argo CD reads Helm's, but not the reverse. */
const WEIGHTS: Record<string, string[]> = {
  [HOOK]: [OWN_WEIGHT, HELM_WEIGHT, WAVE, ARGO_WAVE],
  [ARGO_HOOK]: [OWN_WEIGHT, WAVE, ARGO_WAVE, HELM_WEIGHT],
  [HELM_HOOK]: [OWN_WEIGHT, HELM_WEIGHT, WAVE],
};

export interface Hook {
  /** Empty for one that is never run, such as a test. */
  events: readonly HookEvent[];
  /** The annotation that makes it a hook, for messages. */
  annotation: string;
  /** Whether it is run as Argo CD would run it. Any other is run as by Helm. */
  isArgo: boolean;
  /** Its place among the hooks of an event. Argo CD calls that its wave. */
  weight: number;
  deleteOnSuccess: boolean;
  deleteOnFailure: boolean;
}

type Annotations = Record<string, string>;

const wordsOf = (text: string = ''): string[] =>
  text
    .toLowerCase()
    .split(',')
    .map((word) => word.trim())
    .filter(Boolean);

const isEvent = (word: string): word is HookEvent => (EVENTS as readonly string[]).includes(word);

/** Undefined for an ordinary member. As in Argo CD, its annotation outweighs Helm's on the same object. */
export function hookOf(annotations: Annotations = {}): Hook | undefined {
  if (HOOK_ANNOTATIONS.every((key) => annotations[key] === undefined)) return undefined;
  // `crd-install` is from Helm 2, where it only put a CRD first.
  const key = HOOK_ANNOTATIONS.find((key) =>
    wordsOf(annotations[key]).some((word) => word !== 'crd-install'),
  );
  if (key === undefined) return undefined;
  const words = wordsOf(annotations[key]);
  const policies = HOOK_ANNOTATIONS.filter((prefix) => key !== HELM_HOOK || prefix !== ARGO_HOOK)
    .flatMap((prefix) => wordsOf(annotations[`${prefix}-delete-policy`]))
    .map((word) => word.replaceAll('-', ''));
  const weight = WEIGHTS[key]?.map((name) => annotations[name] ?? '').find(isWholeNumber);
  return {
    events: [
      ...new Set(
        key === ARGO_HOOK ? words.flatMap((word) => ARGO_EVENTS.get(word) ?? []) : words.filter(isEvent),
      ),
    ],
    annotation: `${key}: ${annotations[key] ?? ''}`,
    isArgo: key === ARGO_HOOK,
    weight: Number(weight) || 0,
    deleteOnSuccess: policies.includes('hooksucceeded'),
    deleteOnFailure: policies.includes('hookfailed'),
  };
}

/** A misspelt word would skip the hook in silence. Under another tool's annotation, that is what the tool does. */
export function hookProblems(annotations: Annotations = {}): string[] {
  return wordsOf(annotations[HOOK])
    .filter((word) => !isEvent(word) && !NEVER.includes(word))
    .map((word) => `${HOOK} has ${JSON.stringify(word)}, and takes ${[...EVENTS, ...NEVER].join(', ')}`);
}

type GroupKind = Pick<Identity, 'group' | 'kind'>;

export const isJob = ({ group, kind }: GroupKind): boolean => group === 'batch' && kind === 'Job';

const RUNNABLE = new Set([
  ...['batch/Job', '/Pod', 'argoproj.io/Workflow'],
  ...['tekton.dev/PipelineRun', 'tekton.dev/TaskRun', 'tekton.dev/CustomRun'],
]);
const HOLDS_DATA = new Set([
  ...['/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition'],
  ...['/PersistentVolume', '/PersistentVolumeClaim'],
]);

/** Whether objects of this kind come to an end. */
export const isRunnable = ({ group, kind }: GroupKind): boolean => RUNNABLE.has(`${group}/${kind}`);

/**
 * How a hook is seen to its end: created `afresh` for each run, or applied `in-place` where deleting it would
 * lose something. Undefined for one that is done once it is written.
 */
export type Running = 'afresh' | 'in-place' | undefined;

export function runningOf(object: GroupKind, { metadata }: Manifest, { isArgo }: Hook): Running {
  if (isRunnable(object)) return 'afresh';
  const { group, kind } = object;
  const readyWhen = metadata.annotations?.[READY_WHEN]?.trim();
  if (readyWhen === 'exists') return undefined;
  if (readyWhen !== undefined)
    return HOLDS_DATA.has(`${group}/${kind}`) || keepMarkers(metadata).prune ? 'in-place' : 'afresh';
  // Argo CD waits for the health of any hook.
  const hasHealth = group === 'apps' || (group.includes('.') && !group.endsWith('.k8s.io'));
  return isArgo && hasHealth ? 'in-place' : undefined;
}
