import { channel } from 'node:diagnostics_channel';

/** One attempt at a request. It holds no header and no body, and so no credential and no Secret's value. */
export interface LoggedRequest {
  method: string;
  url: string;
  /** The status code, or why no answer came. */
  answer: string;
  ms: number;
}

/** Carries a `LoggedRequest` for each attempt in this process, while anything subscribes. */
export const requestLog: ReturnType<typeof channel> = channel('kube-inventory:request');
