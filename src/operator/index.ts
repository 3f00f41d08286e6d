export { runController } from './controller/controller.js';
export { createLoop } from './controller/create-loop.js';
export type { ControllerEvent, ControllerOptions, Loop, LoopOptions } from './controller/options.js';
export type { Capabilities, Context } from './reconcile/hook-context.js';
export type { Member, Owner, OwnStatus, ReconcilerOptions, Rendered, Settings } from './reconcile/options.js';
export type { Condition, Outcome, Reconciler, Step } from './reconcile/outcome.js';
export { createReconciler } from './reconcile/reconciler.js';
