/** `assumed`: a custom resource in which no rule found an answer. */
export type Health = { is: 'ready'; assumed?: true } | { is: 'waiting' | 'failed'; why: string };

export const NOT_OBSERVED = 'its controller has not seen this generation';

export const READY: Health = { is: 'ready' };
export const waitingFor = (why: string): Health => ({ is: 'waiting', why });
export const failedWith = (why: string): Health => ({ is: 'failed', why });

/** The first that has failed, else the first that waits, else the first that is ready. */
export const worstOf = (answers: readonly (Health | undefined)[]): Health | undefined =>
  ['failed', 'waiting', 'ready'].map((is) => answers.find((answer) => answer?.is === is)).find(Boolean);
