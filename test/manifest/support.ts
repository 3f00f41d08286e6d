import { InputError } from '../../src/manifest/errors.js';
import { parseManifests } from '../../src/manifest/parse.js';

/** Three lines. */
export const HEAD = 'apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n';

export const parse = (text: string) => parseManifests(text, { source: 'app.yaml' });

export function problemsOf(action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (error instanceof InputError) return error.problems;
    throw error;
  }
  throw new Error('it was not refused');
}
