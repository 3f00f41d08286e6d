export { startKubelet, type KubeletOptions } from '../../src/testing/kubelet.js';
export type { PodScript as Script } from '../../src/testing/pod-status.js';
