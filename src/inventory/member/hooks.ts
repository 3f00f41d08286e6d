import { ARGO_HOOK, HELM_HOOK, HOOK, HOOK_ANNOTATIONS } from '../../manifest/annotations.js';
import type { Identity } from '../../manifest/identity.js';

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

export interface Hook {
  /** Empty for one that is never run, such as a test. */
  events: readonly HookEvent[];
  /** The annotation that makes it a hook, for messages. */
  annotation: string;
  weight: number | undefined;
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
  const policies = HOOK_ANNOTATIONS.flatMap((prefix) => wordsOf(annotations[`${prefix}-delete-policy`])).map(
    (word) => word.replaceAll('-', ''),
  );
  const weight = (annotations[`${HOOK}-weight`] ?? annotations[`${HELM_HOOK}-weight`])?.trim() ?? '';
  return {
    events: [
      ...new Set(
        key === ARGO_HOOK ? words.flatMap((word) => ARGO_EVENTS.get(word) ?? []) : words.filter(isEvent),
      ),
    ],
    annotation: `${key}: ${annotations[key] ?? ''}`,
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : undefined,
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

/** As a hook, such an object is created afresh and runs to its end. Any other is only applied. */
export const isRunnable = (object: GroupKind): boolean =>
  isJob(object) || (object.group === '' && object.kind === 'Pod');
