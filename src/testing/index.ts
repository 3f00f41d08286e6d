export { startControlPlane, type ClusterAccess, type ControlPlane } from './control-plane.js';
export { startKubelet, type Kubelet, type KubeletOptions } from './kubelet.js';
export type { PodScript, TestPod } from './pod-status.js';
export { testRender, type TestRenderOptions } from './test-render.js';
