/** An option of a run, by its name in the library, and the value to give it. */
export interface OptionValue {
  option: string;
  value: boolean | number | string;
}

/** What the caller can do about a refusal or a failure. */
export type Remedy = {
  /** What it achieves, as the start of a sentence: "To take it". It says so if data would be lost. */
  goal: string;
} & (OptionValue | { command: string });

export interface Problem {
  message: string;
  remedy?: Remedy;
}

/** How one kind of caller sets an option: "pass --adopt". Undefined if it has no such option. */
export type Wording = (option: OptionValue) => string | undefined;

export const asLibraryOption: Wording = ({ option, value }) =>
  `set the option ${option}: ${typeof value === 'string' ? `[${JSON.stringify(value)}]` : String(value)}`;

/** The message, followed by the remedy if this caller has it. */
export function withRemedy({ message, remedy }: Problem, wording: Wording): string {
  if (!remedy) return message;
  const how = 'command' in remedy ? `: ${remedy.command}` : wording(remedy)?.replace(/^/, ', ');
  return how === undefined ? message : `${message.replace(/\.$/, '')}. ${remedy.goal}${how}`;
}
