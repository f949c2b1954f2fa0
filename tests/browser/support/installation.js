// One installation of Firesteel on the local stack: a database, a namespace, and real replicas.

import { execFileSync, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { expect } from "@playwright/test";

const SERVICES = { Template: "TemplateService", Schedule: "ScheduleService", Job: "JobService", Events: "JobService" };

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export const tokenOf = (name) => `secret-of-${name}`;

export const digestOf = (name) => `sha256:${createHash("sha256").update(tokenOf(name)).digest("hex")}`;

export class Installation {
  name = `console-${randomBytes(4).toString("hex")}`;
  folder = mkdtempSync(join(tmpdir(), "firesteel-console-"));
  replicas = [];

  constructor() {
    const url = new URL(process.env.DATABASE_URL);
    execFileSync("psql", [url.href, "--quiet", "--command", `create database "${this.name}"`]);
    url.pathname = this.name;
    this.databaseUrl = url.href;
    execFileSync("kubectl", ["create", "namespace", this.name]);
  }

  write(name, content) {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  sql(statement) {
    execFileSync("psql", [this.databaseUrl, "--quiet", "--set", "ON_ERROR_STOP=1", "--command", statement]);
  }

  /** The first replica's. */
  get url() {
    return this.replicas[0].url;
  }

  async serve(config, port) {
    const replica = new Replica(this, this.write("config.json", JSON.stringify(config)), port ?? (await freePort()));
    this.replicas.push(replica);
    await replica.start();
    return replica;
  }

  /** Calls the API as JSON, and gives the response. */
  post(method, request, token) {
    const service = Object.entries(SERVICES).find(([word]) => method.includes(word))?.[1] ?? "AdminService";
    return fetch(`${this.url}/firesteel.v1.${service}/${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${token}` },
      body: JSON.stringify(request),
    });
  }

  async call(method, request, caller = "ops") {
    const answer = await this.post(method, request, tokenOf(caller));
    const body = await answer.json();
    expect(answer.status, JSON.stringify(body)).toBe(200);
    return body;
  }

  async submit(spec, caller = "airflow") {
    return (await this.call("SubmitJob", { spec }, caller)).job;
  }

  async jobs(filter) {
    return (await this.call("ListJobs", { filter, pageSize: 1000 })).jobs ?? [];
  }

  async reaches(job, state) {
    const current = async () => (await this.call("GetJob", { jobId: job.id })).job.state;
    await expect.poll(current, { timeout: 200_000 }).toBe(`JOB_STATE_${state}`);
  }

  async remove() {
    await Promise.all(this.replicas.map((replica) => replica.stop("SIGKILL")));
    // This stops the jobs that still run.
    const applications = "sparkapplications.sparkoperator.k8s.io";
    execFileSync("kubectl", ["delete", applications, "--all", "--wait=false", "--namespace", this.name]);
    rmSync(this.folder, { recursive: true });
  }
}

class Replica {
  constructor(installation, config, port) {
    this.url = `http://127.0.0.1:${port}`;
    this.log = join(installation.folder, `${port}.log`);
    this.arguments = ["serve", "--config", config, "--listen", `127.0.0.1:${port}`];
    this.env = { DATABASE_URL: installation.databaseUrl, KUBECONFIG: process.env.KUBECONFIG };
  }

  async start() {
    const log = openSync(this.log, "w");
    this.process = spawn(process.env.FIRESTEEL_BIN, this.arguments, { env: this.env, stdio: ["ignore", log, log] });
    this.ended = once(this.process, "exit");
    await expect.poll(() => readFileSync(this.log, "utf8")).toContain("serving");
  }

  async stop(signal) {
    this.process.kill(signal);
    await this.ended;
  }
}
