/**
 * What the conventions cannot tell of a kind. Each test has the form of a `ready-when`, and a condition may add
 * ` reason=REASON`. The fields are tried in this order, and the conventions decide what they leave open.
 */
export interface KindRules {
  /** It is ready if one holds, also while its `observedGeneration` is behind: no controller serves it. */
  inertWhen?: string[];
  failedWhen?: string[];
  readyWhen?: string[];
  waitsWhile?: string[];
  /** It waits until one holds. */
  waitsUntil?: string[];
  /** It waits until each of its `spec.parentRefs` has reported on this generation. */
  hasParents?: true;
  /** It waits until all replicas are updated, and no old one is left. */
  rolls?: true;
}

const argoRun = (success: string): KindRules => ({
  failedWhen: ['/status/phase=Failed', '/status/phase=Error'],
  readyWhen: [`/status/phase=${success}`],
  waitsUntil: [`/status/phase=${success}`],
});

const TEKTON_RUN: KindRules = {
  failedWhen: ['condition=Succeeded=False'],
  waitsUntil: ['condition=Succeeded'],
};

const ROUTE: KindRules = { hasParents: true };
const CROSSPLANE_PACKAGE: KindRules = { waitsUntil: ['condition=Healthy'] };

/** By group and kind. */
export const KNOWN_KINDS: Readonly<Record<string, KindRules>> = {
  'argoproj.io/Rollout': {
    failedWhen: [
      '/status/phase=Degraded',
      '/status/abort=true',
      'condition=InvalidSpec',
      'condition=Progressing=False reason=RolloutAborted',
      'condition=Progressing=False reason=ProgressDeadlineExceeded',
    ],
    readyWhen: ['/status/phase=Healthy'],
    // A paused canary has not been promoted, so its stable pods still need the old objects.
    waitsWhile: ['/status/phase=Paused', '/status/phase=Progressing', 'condition=Paused'],
    waitsUntil: ['condition=Available'],
    rolls: true,
  },
  'argoproj.io/Workflow': argoRun('Succeeded'),
  'argoproj.io/AnalysisRun': argoRun('Successful'),
  'argoproj.io/Experiment': argoRun('Successful'),
  'tekton.dev/PipelineRun': TEKTON_RUN,
  'tekton.dev/TaskRun': TEKTON_RUN,
  'tekton.dev/CustomRun': TEKTON_RUN,

  'gateway.networking.k8s.io/Gateway': { waitsUntil: ['condition=Programmed', 'condition=Ready'] },
  'gateway.networking.k8s.io/HTTPRoute': ROUTE,
  'gateway.networking.k8s.io/GRPCRoute': ROUTE,
  'gateway.networking.k8s.io/TLSRoute': ROUTE,
  'gateway.networking.k8s.io/TCPRoute': ROUTE,
  'gateway.networking.k8s.io/UDPRoute': ROUTE,

  'apps.openshift.io/DeploymentConfig': {
    failedWhen: ['condition=Progressing=False reason=ProgressDeadlineExceeded'],
    // With no replicas it is never Available.
    readyWhen: ['/spec/replicas=0'],
    waitsUntil: ['condition=Progressing reason=NewReplicationControllerAvailable'],
    rolls: true,
  },

  'pkg.crossplane.io/Provider': CROSSPLANE_PACKAGE,
  'pkg.crossplane.io/Configuration': CROSSPLANE_PACKAGE,
  'pkg.crossplane.io/Function': CROSSPLANE_PACKAGE,
  'apiextensions.crossplane.io/CompositeResourceDefinition': { waitsUntil: ['condition=Established'] },

  'bitnami.com/SealedSecret': { waitsUntil: ['condition=Synced'] },
  // The next attempt is an hour away. A certificate that only fails to renew is still Ready.
  'cert-manager.io/Certificate': { failedWhen: ['condition=Issuing=False reason=Failed'] },
  // Only a person can approve the plan, and the installed version runs meanwhile.
  'operators.coreos.com/Subscription': {
    readyWhen: ['condition=InstallPlanPending reason=RequiresApproval'],
  },
  'source.toolkit.fluxcd.io/HelmRepository': { inertWhen: ['/spec/type=oci'] },
};
