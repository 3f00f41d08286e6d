export { runController, type ControllerEvent, type ControllerOptions } from './controller.js';
export type { Context, Owner, ReconcilerOptions, Settings } from './hooks.js';
export type { Condition, Outcome, Reconciler, Step } from './outcome.js';
export { createReconciler } from './reconciler.js';
