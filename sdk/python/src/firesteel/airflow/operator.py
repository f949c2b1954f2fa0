"""The operator that takes ``SparkKubernetesOperator``'s place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from firesteel import (
    Client,
    FiresteelError,
    Job,
    JobSpec,
    JobState,
    RetryPolicy,
    TemplateRef,
    has_ended,
    job_spec,
    retry_policy,
    state_name,
)
from firesteel.airflow import _report, _secrets, _xcoms
from firesteel.airflow._compat import AirflowException, AirflowTaskTimeout, conf
from firesteel.airflow._ignored import IgnoredArguments
from firesteel.airflow._manifest import Manifest, read_application_file
from firesteel.airflow._tries import Try, fit
from firesteel.airflow.hook import FiresteelHook
from firesteel.airflow.link import JOB_URL_KEY, FiresteelLink
from firesteel.airflow.trigger import FiresteelTrigger

if TYPE_CHECKING:
    from airflow.sdk import Context

# Airflow 3 allows a task five seconds between SIGTERM and SIGKILL.
_KILL_PATIENCE = 4


class FiresteelOperator(IgnoredArguments):
    """Runs a Spark job through Firesteel, and fails with its diagnosis if it does not succeed.

    Its result is the head of the job's resource, whose ``metadata`` has the name and namespace.

    :param application_file: A manifest's path or text, which Airflow renders.
    :param template_spec: A manifest as a dict, whose strings Airflow renders.
    :param template: Instead of either, the name of a stored template, which Firesteel renders.
    :param template_version: That template's version. Default: the latest.
    :param parameters: That template's parameters.
    :param name: The stem of the resource's name. Default: the manifest's, else the task's id.
    :param namespace: Replaces the manifest's namespace, and so chooses the target.
    :param image: Replaces the manifest's image.
    :param code_path: Replaces the manifest's main file.
    :param target: Where to run. Default: the namespace's target, else the default one.
    :param labels: Labels for the job, besides those that name the task instance.
    :param priority: Higher leaves the target's queue first. From -100 to 100.
    :param serial_key: Jobs of a target that share a key run one at a time.
    :param startup_timeout_seconds: How long the driver may take to start, after the queue.
    :param stall_timeout: Fail an attempt that is stuck for this long. Default: the target's.
    :param notify: Firesteel's notification channels that are to hear of the job.
    :param warn_after: Record an ``Overdue`` event if the job has not ended by then.
    :param max_attempts: How often Firesteel may start the job within one try of the task. This,
        ``retry_on`` or ``max_memory`` replaces the target's retry policy; the default is then 3.
    :param retry_on: The causes to retry, or ``*``. Default: the retryable ones.
    :param max_memory: Also retry a job that ran out of memory, with up to this much for one pod.
    :param get_logs: Copy the driver's log into the task's.
    :param log_events_on_failure: Log all of the job's events if it fails.
    :param reattach_on_restart: Adopt an earlier try's live job, or its success.
    :param durable: Another name for ``reattach_on_restart``, which it overrides.
    :param delete_on_termination: Delete the resource as soon as the job ends. Default: what
        ``on_finish_action`` or else ``is_delete_operator_pod`` says, else true.
    :param drop_unknown_fields: Drop settings that would have no effect, instead of failing.
    :param log_pod_spec_on_failure: If false, the task's log does not show the manifest.
    :param deferrable: Wait in the triggerer.
    :param watch: If false, end once the job is submitted, and leave the waiting to a sensor.
    :param firesteel_conn_id: A connection of type ``firesteel``. Default: ``firesteel_default``.
    :param kubernetes_conn_id: Another name for ``firesteel_conn_id``.
    :param random_name_suffix: Cannot be false, since every resource's name has a suffix.
    :param cluster_context: Ignored, but only beside ``target``, which chooses the cluster instead.
    :param config_file: Likewise.
    """

    template_fields: Sequence[str] = (
        "application_file",
        "template_spec",
        "template",
        "parameters",
        "name",
        "namespace",
        "image",
        "code_path",
        "target",
        "labels",
        "serial_key",
        "firesteel_conn_id",
    )
    template_fields_renderers = {  # noqa: RUF012 - Airflow declares it as an instance variable
        "application_file": "yaml",
        "template_spec": "json",
        "parameters": "json",
    }
    template_ext: Sequence[str] = (".yaml", ".yml", ".json")
    ui_color = "#f4a460"
    operator_extra_links = (FiresteelLink(),)

    def __init__(
        self,
        *,
        application_file: str | None = None,
        template_spec: Mapping[str, Any] | None = None,
        template: str | None = None,
        template_version: int = 0,
        parameters: Mapping[str, Any] | None = None,
        name: str | None = None,
        namespace: str | None = None,
        image: str | None = None,
        code_path: str | None = None,
        target: str | None = None,
        labels: Mapping[str, str] | None = None,
        priority: int = 0,
        serial_key: str | None = None,
        startup_timeout_seconds: float | None = 600,
        stall_timeout: timedelta | float | None = None,
        notify: str | Sequence[str] = (),
        warn_after: timedelta | float | None = None,
        max_attempts: int | None = None,
        retry_on: str | Sequence[str] | None = None,
        max_memory: str | None = None,
        get_logs: bool = True,
        log_events_on_failure: bool = False,
        reattach_on_restart: bool = True,
        durable: bool | None = None,
        delete_on_termination: bool | None = None,
        on_finish_action: str | None = None,
        is_delete_operator_pod: bool | None = None,
        drop_unknown_fields: bool = False,
        log_pod_spec_on_failure: bool = True,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        watch: bool = True,
        firesteel_conn_id: str | None = None,
        kubernetes_conn_id: str | None = None,
        random_name_suffix: bool = True,
        cluster_context: str | None = None,
        config_file: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.application_file = application_file
        self.template_spec = template_spec
        self.template = template
        self.template_version = template_version
        self.parameters = parameters
        self.name = name
        self.namespace = namespace
        self.image = image
        self.code_path = code_path
        self.target = target
        self.labels = labels
        self.priority = priority
        self.serial_key = serial_key
        self.startup_timeout_seconds = startup_timeout_seconds
        self.stall_timeout = stall_timeout
        self.notify = notify
        self.warn_after = warn_after
        self.max_attempts = max_attempts
        self.retry_on = retry_on
        self.max_memory = max_memory
        self.get_logs = get_logs
        self.log_events_on_failure = log_events_on_failure
        self.reattach_on_restart = reattach_on_restart if durable is None else durable
        if delete_on_termination is None:
            delete_on_termination = _deletes(on_finish_action, is_delete_operator_pod)
        self.delete_on_termination = delete_on_termination
        self.drop_unknown_fields = drop_unknown_fields
        self.log_pod_spec_on_failure = log_pod_spec_on_failure
        self.deferrable = deferrable
        self.watch = watch
        self.firesteel_conn_id = (
            firesteel_conn_id or kubernetes_conn_id or FiresteelHook.default_conn_name
        )
        self.random_name_suffix = random_name_suffix
        self._running: tuple[FiresteelHook, Try] | None = None
        self._was_killed = False
        self._check_source()
        if cluster_context is not None:
            self._require_target("cluster_context")
        if config_file is not None:
            self._require_target("config_file")
        if not random_name_suffix:
            raise ValueError(
                "random_name_suffix cannot be false here; read the resource's name from the task's "
                "XCom, and pass serial_key to keep runs apart"
            )

    def _require_target(self, setting: str) -> None:
        """To ignore the setting could send a job that was meant for staging to production."""
        if self.target in (None, ""):
            raise ValueError(f"{setting} cannot choose a cluster here; pass target instead")

    def _check_source(self) -> None:
        """Runs as the DAG is parsed, where an argument may still be an XCom."""
        if self.template is not None:
            for field in ("application_file", "template_spec", "namespace", "image", "code_path"):
                if getattr(self, field) is not None:
                    raise ValueError(
                        f"{field} does not go with a stored template; use parameters and target"
                    )
        elif self.application_file is None and self.template_spec is None:
            raise ValueError("pass one of application_file, template_spec and template")
        elif self.application_file is not None and self.template_spec is not None:
            raise ValueError("application_file does not go with template_spec; keep one")
        elif self.template_version:
            raise ValueError("template_version is for a stored template; pass template too")
        elif self.parameters is not None:
            raise ValueError("parameters are for a stored template; a manifest reads params")

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        """Takes only ``application_file`` for a file, not an argument such as ``out.json``."""
        if isinstance(content, str) and content.endswith(tuple(self.template_ext)):
            if content is not self.application_file or "\n" in content:
                content += "{# not a file #}"
        elif hasattr(content, "attribute_map"):
            # A model of the Kubernetes client, such as a V1Volume, which knows its fields' names.
            fields = {key: getattr(content, name) for name, key in content.attribute_map.items()}
            content = {key: value for key, value in fields.items() if value is not None}
        return super().render_template(content, *args, **kwargs)

    def pre_execute(self, context: Any) -> None:
        super().pre_execute(context)
        # Airflow 2 may kill a resumed task that is out of time before it calls any other method.
        self._begin(context)

    def execute(self, context: Context) -> dict[str, Any]:
        with self._connect(context) as (client, this_try):
            job = self._adopt(client, this_try) or self._submit(client, this_try, context)
            if self._was_killed:
                # The signal came while the submission was on its way.
                self.on_kill()
            context["ti"].xcom_push(key="job_id", value=job.id)
            self._link_to(job, context)
            _secrets.hide_parameters(client, job)
            if self.log_pod_spec_on_failure:
                self.log.info("Its manifest:\n%s", _report.manifest(job))
            for warning in job.warnings:
                self.log.warning("%s", self._in_users_terms(warning))
            if not self.watch:
                self.log.info("Not waiting for job %s, since watch is false", job.resource.name)
                return _xcoms.resource(job)
            if not self.deferrable:
                self._log_progress(client, job.id)
            elif not has_ended(job.state):
                trigger = FiresteelTrigger(job.id, self.firesteel_conn_id, self._deadline(context))
                self.defer(trigger=trigger, method_name="execute_complete")
            return self._finish(client, job.id, context)

    def execute_complete(self, context: Context, event: Mapping[str, str]) -> dict[str, Any]:
        """Goes on when the trigger has fired."""
        with self._connect(context) as (client, _):
            job = client.get(event["job_id"])
            if not has_ended(job.state):
                client.cancel(job.id, "its Airflow task timed out")
                raise AirflowTaskTimeout(f"Job {job.resource.name} outlasted execution_timeout")
            _secrets.hide_parameters(client, job)
            return self._finish(client, job.id, context)

    def on_kill(self) -> None:
        self._was_killed = True
        if self._running is None:
            return
        hook, this_try = self._running
        try:
            # This is a signal handler, so the task's own client may be in the middle of a call.
            with hook.get_conn(patience=_KILL_PATIENCE) as client:
                job = this_try.current_job(client)
                if job and not has_ended(job.state):
                    client.cancel(job.id, "its Airflow task was killed")
                    self.log.info("Cancelled job %s", job.resource.name)
        except FiresteelError as error:
            self.log.error("The job may still run, since it could not be cancelled: %s", error)

    def _begin(self, context: Context) -> tuple[FiresteelHook, Try]:
        hook = FiresteelHook(self.firesteel_conn_id)
        self._running, self._was_killed = (hook, Try.of(context, hook.deployment)), False
        return self._running

    @contextmanager
    def _connect(self, context: Context) -> Iterator[tuple[Client, Try]]:
        hook, this_try = self._running or self._begin(context)
        try:
            with hook.get_conn() as client:
                yield client, this_try
        except FiresteelError as error:
            message = self._in_users_terms(error.message)
            raise AirflowException(f"Firesteel answered {error.code.name}: {message}") from None

    def _adopt(self, client: Client, this_try: Try) -> Job | None:
        """An earlier try's job that serves this one. If there is none, no such job runs."""
        job = this_try.earlier_job(client)
        if job is None:
            return None
        # Whoever clears a task wants a job made from today's code and inputs.
        is_wanted = self.reattach_on_restart and this_try.continues(job)
        if not is_wanted and not has_ended(job.state):
            job = self._make_way(client, this_try, job)
        if job.state == JobState.JOB_STATE_STOPPING:
            self.log.info("Waiting for job %s of an earlier try to stop", job.resource.name)
            job = client.wait(job.id)
        if is_wanted and (not has_ended(job.state) or job.state == JobState.JOB_STATE_SUCCEEDED):
            self.log.info("Adopted job %s, which is %s", job.resource.name, state_name(job.state))
            return client.get(job.id)
        return None

    def _make_way(self, client: Client, this_try: Try, job: Job) -> Job:
        """Keeps a live job from running beside the one that this try will submit."""
        if this_try.owns(job):
            return client.cancel(job.id, "a new try of its Airflow task replaces it")
        self.log.info(
            "Waiting for job %s to end. It is from before this run was cleared, or from another "
            "Airflow. To go on sooner, cancel it, or set the connection's deployment",
            job.resource.name,
        )
        return client.wait(job.id)

    def _submit(self, client: Client, this_try: Try, context: Context) -> Job:
        job = client.submit(self._spec(this_try, context["dag_run"]))
        self.log.info("Submitted job %s (%s) to target %s", job.resource.name, job.id, job.target)
        return job

    def _link_to(self, job: Job, context: Context) -> None:
        hook, _ = self._running or self._begin(context)
        url = f"{hook.console_url}/jobs/{job.id}"
        context["ti"].xcom_push(key=JOB_URL_KEY, value=url)
        self.log.info("Its page: %s", url)

    def _spec(self, this_try: Try, run: Any) -> JobSpec:
        source: str | Mapping[str, Any] | TemplateRef
        if self.template is not None:
            source = TemplateRef(name=self.template, version=self.template_version)
            default_name = ""
        else:
            manifest = self._manifest()
            source = manifest.source()
            default_name = "" if manifest.has_name else fit(self.task_id)
        # With render_template_as_native_obj, any of these strings may have become a number.
        labels = {key: str(value) for key, value in (self.labels or {}).items()}
        if taken := sorted(labels.keys() & this_try.labels.keys()):
            raise ValueError(f"labels has {taken[0]}, which the operator sets; rename it")
        return job_spec(
            source,
            self.parameters,
            verbatim=self.template is None,
            drop_unknown_fields=self.drop_unknown_fields,
            name=str(self.name or default_name),
            target=str(self.target or ""),
            labels={**labels, **this_try.labels},
            priority=self.priority,
            serial_key="" if self.serial_key is None else str(self.serial_key),
            # A run of Airflow 3 may have no logical date.
            logical_time=run.logical_date or run.run_after,
            interval_end=run.data_interval_end,
            start_timeout=self.startup_timeout_seconds,
            resource_ttl=0 if self.delete_on_termination else None,
            stall_timeout=self.stall_timeout,
            notify=self.notify,
            warn_after=self.warn_after,
            retry=self._retry_of_job(),
        )

    def _retry_of_job(self) -> RetryPolicy | None:
        """None leaves it to the target, whereas an empty policy would turn retries on."""
        if self.max_attempts is None and not self.retry_on and not self.max_memory:
            return None
        return retry_policy(
            max_attempts=self.max_attempts,
            causes=self.retry_on or (),
            max_memory=self.max_memory or "",
        )

    def _manifest(self) -> Manifest:
        given = self.application_file or self.template_spec
        if isinstance(given, str):
            given = read_application_file(given)
        elif not isinstance(given, Mapping):
            raise ValueError("application_file or template_spec must render to a manifest")
        manifest = Manifest(given)
        for warning in manifest.warnings:
            self.log.warning("%s", _report.printable(warning))
        for setting in manifest.cluster_choices:
            self._require_target(setting)
        manifest.apply(namespace=self.namespace, image=self.image, code_path=self.code_path)
        return manifest

    def _in_users_terms(self, message: str) -> str:
        if self.template is None:
            message = _report.without_line_numbers(message)
        return _report.printable(message)

    def _deadline(self, context: Any) -> float | None:
        if not self.execution_timeout:
            return None
        # Under Airflow 2's `dags test`, a task has no start date.
        start = context["ti"].start_date or datetime.now(timezone.utc)
        return float((start + self.execution_timeout).timestamp())

    def _log_progress(self, client: Client, job_id: str) -> None:
        """Logs the job's events until its driver runs or, without ``get_logs``, until it ends."""
        for event in client.events(job_id):
            self.log.info("%s", _report.event(event))
            if self.get_logs and event.state == JobState.JOB_STATE_RUNNING:
                return

    def _finish(self, client: Client, job_id: str, context: Context) -> dict[str, Any]:
        if self.get_logs:
            _report.copy_driver_log(self.log, client, job_id)
        job = client.wait(job_id)
        for attempt in job.earlier_attempts:
            self.log.info("%s", _report.earlier_attempt(attempt))
        _xcoms.push_driver_pod(context["ti"], job)
        if job.spark.history_url:
            self.log.info("Spark history: %s", job.spark.history_url)
        if job.state == JobState.JOB_STATE_SUCCEEDED:
            self.log.info("Job %s succeeded", job.resource.name)
            return _xcoms.resource(job)
        if self.log_events_on_failure:
            self.log.error("Its events:\n%s", "\n".join(map(_report.event, client.events(job_id))))
        raise AirflowException(_report.failure(job))


def _deletes(on_finish_action: str | None, is_delete_operator_pod: bool | None) -> bool:
    """What ``KubernetesPodOperator``'s arguments ask to be done with an ended job's resource."""
    if on_finish_action is None:
        return is_delete_operator_pod is not False
    if on_finish_action not in ("delete_pod", "keep_pod"):
        raise ValueError(
            "on_finish_action can only be delete_pod or keep_pod here; pass delete_on_termination"
        )
    return on_finish_action == "delete_pod"
