import type { Wording } from '../messages/remedy.js';
import { shellWord } from '../messages/shell.js';

export const asFlag: Wording = ({ option, value }) => {
  const flag = option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  if (typeof value === 'boolean') return `pass --${value ? '' : 'no-'}${flag}`;
  // A list such as `absorbManagers` is a flag in the singular, which repeats.
  return `pass --${flag.replace(/(?<=-\w+)s$/, '')} ${shellWord(String(value))}`;
};
