/**
 * How a hook or a Job may end without success. It is `reported` once its entry has the error, and `lost` if it
 * is gone and was not seen to end.
 */
export const BAD_ENDS = ['failed', 'reported', 'lost'] as const;
export type BadEnd = (typeof BAD_ENDS)[number];
