// An installation as a team would have it after some weeks. Its jobs really run, under spark-submit.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { digestOf, freePort, Installation } from "./installation.js";
import { CLIENT_SECRET, startProvider } from "./provider.js";

/** It would show as bold, or call a script, if it were taken for HTML. */
export const MARKUP = `<b id="injected">bold</b><img src=x onerror="alert(1)"> "quoted" & 'more'`;

const SCRIPT = fileURLToPath(new URL("job.py", import.meta.url));
const REPORT = readFileSync(new URL("../../../examples/report.yaml", import.meta.url), "utf8");

/** A job that calls one function of `job.py`. */
export function spec(name, act, more = {}) {
  const application = { mainFile: `local://${SCRIPT}`, arguments: act, driver: { memory: "512m" }, executors: 4 };
  return { name, application, ...more };
}

/** A job that stays in the queue, since its target is paused. */
export const queuedSpec = (name, more = {}) => spec(name, ["say", "Done"], { target: "backfill", ...more });

export async function startTeam() {
  const team = new Installation();
  const ports = [await freePort(), await freePort()];
  team.provider = await startProvider(ports.map((port) => `http://127.0.0.1:${port}/sign-in/callback`));
  const config = configOf(team);
  for (const port of ports) await team.serve(config, port);
  await team.call("Pause", { target: "backfill", message: "Until the warehouse has been migrated" });
  await Promise.all([submitJobs(team), putTemplates(team), putSchedules(team)]);
  team.sql(PAST_USAGE);
  return team;
}

function configOf(team) {
  const target = { namespace: team.name, images: { "4.0": "spark:4.0.1" }, prices: { core_hour: 0.04, gib_hour: 0.005 } };
  const client = { client_id: "firesteel", client_secret_file: team.write("secret", CLIENT_SECRET), scopes: ["groups"] };
  return {
    usage_labels: ["team"],
    targets: {
      etl: {
        ...target,
        default: true,
        limits: { jobs: 10, cores: "64", memory: "256Gi" },
        history_url: "https://history.example.com/history/{{ application_id }}",
      },
      adhoc: { ...target, limits: { jobs: 4 } },
      backfill: { ...target, limits: { cores: "200" } },
    },
    auth: {
      tokens: Object.fromEntries(["ops", "airflow", "dashboard"].map((name) => [name, [digestOf(name)]])),
      oidc: [{ name: "sso", issuer: team.provider.issuer, ...client }],
      grants: [
        { who: ["token:ops"], role: "admin" },
        { who: ["token:airflow", "group:sso:data"], role: "submitter" },
        { who: ["token:dashboard"], role: "viewer", targets: ["etl"] },
      ],
    },
  };
}

async function submitJobs(team) {
  const of = (name) => ({ labels: { team: name } });
  for (let day = 1; day <= 60; day++) await team.submit(queuedSpec(`orders-history-${day}`, of("finance")));
  const retry = { maxAttempts: 2, backoff: "2s", maxMemory: "2g" };
  const cues = team.write("stream", "Batch 8114 has been committed\n");
  const jobs = {
    succeeded: await team.submit(spec("orders-daily", ["say", "Wrote 1,204,113 rows"], of("finance"))),
    outOfMemory: await team.submit(spec("sessions-rollup", ["fill_heap", "530"], of("growth"))),
    healed: await team.submit(spec("churn-features", ["fill_heap", "530"], { retry, ...of("ml") })),
    raised: await team.submit(spec("tax-export", ["throw", "no rate for region 'NO-21'"], { target: "adhoc", ...of("finance") })),
    running: await team.submit(spec("clicks-stream", ["follow", cues], of("growth"))),
  };
  const ends = { succeeded: "SUCCEEDED", outOfMemory: "FAILED", healed: "SUCCEEDED", raised: "FAILED", running: "RUNNING" };
  for (const [name, state] of Object.entries(ends)) await team.reaches(jobs[name], state);
  team.examples = jobs;
}

async function putTemplates(team) {
  const parameters = [
    { name: "table", type: "PARAMETER_TYPE_STRING", pattern: "[a-z_]+", description: "The table to report on." },
    { name: "executors", type: "PARAMETER_TYPE_INTEGER", defaultValue: 2, minimum: 1, maximum: 50 },
    { name: "regions", type: "PARAMETER_TYPE_LIST", defaultValue: [] },
  ];
  const template = { name: "weekly-report", description: "Seven days of one table, by region", parameters };
  for (const text of [REPORT, REPORT.replace("memory: 4g", "memory: 8g")]) {
    await team.call("PutTemplate", { template: { ...template, text } }, "airflow");
  }
}

async function putSchedules(team) {
  const schedules = [
    { name: "nightly-orders", cron: "30 2 * * *", timeZone: "Europe/Berlin" },
    { name: "monthly-close", cron: "0 6 1 * *" },
  ];
  for (const schedule of schedules) {
    await team.call("PutSchedule", { schedule: { ...schedule, spec: queuedSpec(schedule.name) } }, "airflow");
  }
  await team.call("TriggerSchedule", { name: "nightly-orders" }, "airflow");
}

/** The local runner's pods have no size, and no test can wait for weeks. */
const PAST_USAGE = `
  insert into usage_sums
  select current_date - ago, (target || outcome)::bytea,
    jsonb_build_object('target', target, 'outcome', outcome, 'label:team', team, 'creator', 'token:airflow'),
    jobs, jobs * 9000, jobs * 36000
  from generate_series(1, 29) ago,
    (values ('etl', 'finance', 90), ('adhoc', 'ml', 25), ('backfill', 'growth', 40)) targets (target, team, size),
    (values ('SUCCEEDED', 1.0), ('FAILED', 0.06), ('CANCELLED', 0.02)) outcomes (outcome, share),
    lateral (select ceil(size * share * (0.7 + (ago * size * 7 + ago * ago) % 13 / 20.0))::bigint as jobs) amounts`;
