import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { Context } from 'aws-lambda';
import { EVENT_LEVELS, type Report } from '../store/state/events.ts';
import { logFields } from '../store/state/log.ts';
import { METRIC_NAMESPACE, metricOf } from './metrics.ts';

const logger = new Logger();
const metrics = new Metrics({ namespace: METRIC_NAMESPACE });

/** Every event goes to the log, and those that count something also to CloudWatch, as embedded metrics. */
export const reportToCloudWatch: Report = (event, details) => {
  logger[EVENT_LEVELS[event]](event, logFields(details));
  const [name, value] = metricOf(event, details) ?? [];
  if (!name) return;
  // At once, so that a function that goes on to time out has still reported.
  metrics.addMetric(name, name.endsWith('Ms') ? MetricUnit.Milliseconds : MetricUnit.Count, value ?? 0);
  metrics.publishStoredMetrics();
};

/** Puts the invocation's id on the log lines that follow. A function runs one invocation at a time. */
export function startInvocation(context: Context | undefined): void {
  logger.resetKeys();
  if (context) logger.appendKeys({ requestId: context.awsRequestId, invocationId: context.awsRequestId });
}
