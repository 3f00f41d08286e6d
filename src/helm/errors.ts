import { MIB } from '../sandbox/limits.js';
import { hideValues, withoutQuotations } from '../sandbox/redact.js';

/** How helm reports a `required` or a `fail`: where it is, and then the chart's own sentence. */
const CHART_ERROR = /(execution error at \([^\s()]*\): )([^]*?)\s*(?:\nUse --debug[^]*)?$/;
const WORD = /[\p{L}\p{N}]+/gu;
/** Splitting more than this into words would hold up the event loop. */
const MOST_TEXT = 2 * MIB;

/** helm's stderr, with the chart's own sentence if there is one, and with none of the `hidden` values. */
export function helmErrorWithout(hidden: readonly string[], stderr: string, chartText: string): string {
  const [, place, sentence = ''] = CHART_ERROR.exec(stderr) ?? [];
  if (!place) return withoutQuotations(hideValues(stderr, hidden));

  const isLiteral = [JSON.stringify(sentence), `\`${sentence}\``].some((quoted) =>
    chartText.includes(quoted),
  );
  if (isLiteral && !hidden.includes(sentence)) return place + sentence;
  // A computed sentence may hold a secret in a changed form, such as upper case. Keep only the chart's own words.
  const chartWords = new Set(chartText.slice(0, MOST_TEXT).match(WORD));
  return place + hideValues(sentence, hidden).replace(WORD, (word) => (chartWords.has(word) ? word : '***'));
}
