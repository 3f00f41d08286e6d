export { podStatus, TERMINATION_MESSAGE } from '../../src/testing/pod-status.js';
