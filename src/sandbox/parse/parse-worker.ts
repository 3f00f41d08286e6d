// The entry of a worker thread. The main thread imports it only to learn where the bundler has put it.
import { parentPort } from 'node:worker_threads';
import { runParseJob, type ParseJob } from './parse-job.js';

export const PARSE_WORKER_URL = import.meta.url;

parentPort?.once('message', (job: ParseJob) => parentPort?.postMessage(runParseJob(job)));
