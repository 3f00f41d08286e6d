export { runController } from './controller/controller.js';
export { createLoop } from './controller/create-loop.js';
export type { ControllerEvent, ControllerOptions, Loop, LoopOptions } from './controller/options.js';
export type {
  Capabilities,
  Context,
  Member,
  Owner,
  OwnerEvent,
  OwnStatus,
  ReconcilerOptions,
  Rendered,
  Settings,
} from './reconcile/api/options.js';
export type { Condition, Outcome, Reconciler, Step } from './reconcile/api/outcome.js';
export { Stalled, Waiting } from './reconcile/api/errors.js';
export { statusSchema } from './reconcile/status/schema.js';
export { createReconciler } from './reconcile/reconciler.js';
export type { OperatorLogger, OperatorOptions } from './process/options.js';
export { runOperator } from './process/run-operator.js';
export { operatorRbac } from './rbac/manifests.js';
export type { RbacOptions } from './rbac/rights.js';
