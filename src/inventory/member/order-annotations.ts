import { DEPENDS_ON, WAVE } from '../../manifest/annotations.js';

export const ARGO_WAVE = 'argocd.argoproj.io/sync-wave';
const KPT_DEPENDS_ON = 'config.kubernetes.io/depends-on';

type Annotations = Record<string, string>;

export const isWholeNumber = (text: string): boolean => /^\s*[-+]?\d{1,15}\s*$/.test(text);

/** Argo CD takes a wave that is not a number for 0. */
export function waveOf(annotations: Annotations = {}): number {
  const text = annotations[WAVE] ?? annotations[ARGO_WAVE] ?? '';
  return (isWholeNumber(text) && Number(text)) || 0;
}

export function waveProblems({ [WAVE]: text = '0' }: Annotations = {}): string[] {
  return isWholeNumber(text) ? [] : [`${WAVE} must be a whole number, found ${JSON.stringify(text)}`];
}

/** One name in a `depends-on`, as it is written. */
export interface Dependency {
  annotation: string;
  text: string;
}

export function dependenciesOf(annotations: Annotations = {}): Dependency[] {
  return [DEPENDS_ON, KPT_DEPENDS_ON].flatMap((annotation) =>
    (annotations[annotation]?.split(',') ?? [])
      .map((text) => ({ annotation, text: text.trim() }))
      .filter(({ text }) => text !== ''),
  );
}
