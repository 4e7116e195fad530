import { Duration, Stack } from 'aws-cdk-lib';
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { LAG_METRICS, METRIC_NAMESPACE, type MetricName } from '../../lib/lambda/metrics.ts';
import type { JobSchedule } from './job-schedule.ts';
import type { Functions } from './store-function.ts';

const PERIOD_SECS = 300;
const ON_ANY = { threshold: 1, evaluationPeriods: 1, treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING };

interface MonitoringProps {
  /** The dimension under which the functions report. */
  readonly service: string;
  readonly api: HttpApi;
  readonly functions: Functions;
  readonly schedules: readonly JobSchedule[];
  readonly deadLetters: Queue;
}

/** The alarms, the topic that they notify, and one dashboard. */
export function createMonitoring(parent: Construct, watched: MonitoringProps, alarmEmail?: string): Topic {
  const scope = new Construct(parent, 'Monitoring');
  const topic = new Topic(scope, 'Alarms', { enforceSSL: true });
  // The TLS rule replaces the topic's default policy, which is what let CloudWatch publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      actions: ['sns:Publish'],
      resources: [topic.topicArn],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    }),
  );
  if (alarmEmail) topic.addSubscription(new EmailSubscription(alarmEmail));
  const alarms = createAlarms(scope, watched);
  for (const alarm of alarms) alarm.addAlarmAction(new SnsAction(topic));
  createDashboard(scope, watched, alarms);
  return topic;
}

const metricOf = (service: string, metricName: MetricName, statistic = 'Sum'): cloudwatch.Metric =>
  new cloudwatch.Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap: { service }, statistic });

function createAlarms(scope: Construct, { service, api, functions, schedules, deadLetters }: MonitoringProps) {
  const alarms: cloudwatch.Alarm[] = [];
  const alarm = (
    id: string,
    alarmDescription: string,
    metric: cloudwatch.IMetric,
    rule?: Partial<cloudwatch.AlarmProps>,
  ) => alarms.push(new cloudwatch.Alarm(scope, id, { alarmDescription, metric, ...ON_ANY, ...rule }));
  for (const { job, intervalSecs } of schedules) {
    const lag = metricOf(service, LAG_METRICS[job], 'Maximum').with({
      period: Duration.seconds(Math.max(PERIOD_SECS, intervalSecs)),
    });
    alarm(LAG_METRICS[job].replace('Ms', ''), `Writes wait too long for ${job}, or its schedule has stopped.`, lag, {
      threshold: Math.max(PERIOD_SECS, 3 * intervalSecs) * 1000,
      evaluationPeriods: 3,
      // A running schedule reports even when idle, so silence is a fault.
      treatMissingData: cloudwatch.TreatMissingData.BREACHING,
    });
  }
  // A job that times out or runs out of memory cannot report itself, but Lambda counts it.
  const failures = new cloudwatch.MathExpression({
    label: 'Failed jobs',
    expression: 'FILL(reported, 0) + FILL(flush, 0) + FILL(cleanup, 0)',
    usingMetrics: {
      reported: metricOf(service, 'FailedJobs'),
      flush: functions.flush.metricErrors(),
      cleanup: functions.cleanup.metricErrors(),
    },
  });
  alarm('FailedJobs', 'A flush or a cleanup failed. Its records are safe in the WAL.', failures, {
    // Lambda stamps an error with the start of its invocation, so a timeout lands three periods back, and later still
    // with the time that metrics take to arrive.
    evaluationPeriods: 5,
    datapointsToAlarm: 1,
  });
  alarm('DeadLetters', 'A job failed five times.', deadLetters.metricApproximateNumberOfMessagesVisible());
  alarm('ServerErrors', 'The API answers 5xx.', api.metricServerError({ statistic: 'Sum' }), { threshold: 5 });
  alarm(
    'RejectedSegments',
    'A damaged segment was set aside. Send its records again.',
    metricOf(service, 'RejectedSegments'),
  );
  alarm('DamagedTables', 'Storage has damaged or lost a table. Run repair.', metricOf(service, 'DamagedTables'));
  return alarms;
}

function createDashboard(
  scope: Construct,
  { service, api, functions, schedules }: MonitoringProps,
  alarms: cloudwatch.Alarm[],
): void {
  const graph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.GraphWidget =>
    new cloudwatch.GraphWidget({ title, left, width: 8 });
  const own = (names: MetricName[], statistic?: string) => names.map((name) => metricOf(service, name, statistic));
  const perFunction = (name: string, statistic: string): cloudwatch.Metric[] =>
    Object.entries(functions).map(([label, handler]) => handler.metric(name, { label, statistic }));
  new cloudwatch.Dashboard(scope, 'Dashboard', {
    widgets: [
      [new cloudwatch.AlarmStatusWidget({ title: service, alarms, width: 24 })],
      [
        graph('Records', own(['RowsAdded', 'RowsSealed', 'ConflictingRows'])),
        graph('Lag', own(Object.values(LAG_METRICS), 'Maximum')),
        graph(
          'Queued jobs',
          schedules.map(({ job, queue }) => queue.metricApproximateNumberOfMessagesVisible({ label: job })),
        ),
      ],
      [
        graph('Requests', [api.metricCount(), api.metricClientError(), api.metricServerError()]),
        graph('Duration, p99', perFunction('Duration', 'p99')),
        graph('Throttled invocations', perFunction('Throttles', 'Sum')),
      ],
    ],
  });
}
