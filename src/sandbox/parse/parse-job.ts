import { loadAll, YAMLException } from 'js-yaml';
import { InputError } from '../../manifest/errors.js';
import { originOf } from '../../manifest/origin.js';
import { parseManifests } from '../../manifest/parse.js';
import type { RenderLimits } from '../limits.js';
import { RenderBudget } from './budget.js';
import { YAML_DIALECTS, type YamlDialect } from './yaml-dialects.js';

export interface ParseJob {
  text: string;
  /** Names the text in messages. */
  source: string;
  format: 'manifests' | YamlDialect;
  limits: RenderLimits;
}

/** Plain data, so that it can pass between threads. */
export interface ParsedText {
  values: unknown[];
  /** The `file:line` of each manifest. */
  origins: (string | undefined)[];
  bytes: number;
}

/** Parses one text within the limits. A text of many megabytes blocks its thread for seconds. */
export function runParseJob({ text, source, format, limits }: ParseJob): ParsedText {
  const budget = new RenderBudget(limits);
  if (format !== 'manifests') {
    const values = readDocuments(text, source, format);
    return { values, origins: [], bytes: budget.spendOn(values) };
  }
  const values = parseManifests(text, { source });
  budget.count(values.length);
  return { values, origins: values.map(originOf), bytes: budget.spendOn(values) };
}

function readDocuments(text: string, source: string, dialect: YamlDialect): unknown[] {
  try {
    return loadAll(text, null, { schema: YAML_DIALECTS[dialect], json: true }).filter(
      (value) => value !== null,
    );
  } catch (error) {
    // js-yaml's own message quotes the text, which may be a Secret's.
    const line = error instanceof YAMLException ? error.mark.line + 1 : 1;
    throw new InputError(`${source}: not valid YAML at line ${line}`);
  }
}
