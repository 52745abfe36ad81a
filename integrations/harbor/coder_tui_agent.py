"""Runs coder-tui as an agent of Harbor, from a binary or a wheel on this machine. See docs/automation.md."""

import json
import shlex
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated, Any, override

import toml
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field

FOLDER = "/installed-agent/coder-tui"
PROGRAM = f"{FOLDER}/coder-tui"
KEY_VARIABLE = "CODER_TUI_API_KEY"
APIS = {
    ModelApiFormat.OPENAI_RESPONSES: "responses",
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "chat",
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic",
}
# The exit codes of `exec` for a task that was completed, failed or blocked. The task's own tests judge all three.
EXIT_CODES_WITH_REPORT = (0, 1, 3)
# Harbor keeps each task's own time limit, so ours must not end a trial first.
MAX_TURN_SECONDS = 7 * 24 * 3600
MAX_STOP_SECONDS = 10


class Options(InstalledAgentOptions):
    """What `--ak NAME=VALUE` can set."""

    binary: str | None = Field(default=None, description="A Linux binary or wheel. Default: coder-tui on PATH.")
    reasoning_effort: Annotated[str | None, Cli("--effort")] = None
    max_steps: Annotated[int | None, Cli("--max-steps")] = None
    max_cost: Annotated[float | None, Cli("--max-cost")] = None


class CoderTui(BaseInstalledAgent):
    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True, mcp_servers=True, skills=True)
    options_model = Options
    options: Options
    MODEL_CONNECTION = ModelConnectionSpec(
        default_provider="openai",
        supported_api_formats=list(APIS),
        default_api_format_by_provider={
            "openai": ModelApiFormat.OPENAI_RESPONSES,
            "anthropic": ModelApiFormat.ANTHROPIC_MESSAGES,
            "default": ModelApiFormat.OPENAI_CHAT_COMPLETIONS,
        },
        api_key_destination_names={"default": KEY_VARIABLE},
        base_url_destination_names={"default": None},
        inject_default_base_url=True,
    )

    @staticmethod
    @override
    def name() -> str:
        return "coder-tui"

    @override
    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}")
        with tempfile.TemporaryDirectory() as scratch:
            await environment.upload_file(find_binary(self.options.binary, Path(scratch)), PROGRAM)
        await self.exec_as_root(environment, f"chmod 755 {PROGRAM}")
        trial = await environment.exec(self.get_version_command())
        if trial.return_code != 0:
            output = f"{trial.stdout or ''}{trial.stderr or ''}".strip()
            raise RuntimeError(f"The binary does not run in this image; use a static one for its CPU. {output}")
        roots = await environment.exec("test -s /etc/ssl/certs/ca-certificates.crt -o -s /etc/ssl/certs/ca-bundle.crt")
        if roots.return_code != 0:
            await self.ensure_system_dependencies(environment, ("ca_certificates",))

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        await self.exec_as_root(environment, f"mkdir -p {FOLDER}/home && chmod 777 {FOLDER}/home")
        await self.upload_text(environment, toml.dumps(self.settings()), "config.toml")
        if self.skills_dir:
            skills = shlex.quote(self.skills_dir)
            await self.exec_as_agent(environment, f"mkdir -p ~/.agents/skills && cp -R {skills}/. ~/.agents/skills")

    def settings(self) -> dict[str, Any]:
        """Returns the user's config file for this trial. It names the key's variable, and never holds the key."""
        connection = self.model_connection
        if not (connection.model_id and connection.execution_base_url and connection.model_api_format):
            raise ValueError("Give --model PROVIDER/MODEL, and --base-url if Harbor does not know the provider.")
        api = APIS[connection.model_api_format]
        base_url = connection.execution_base_url.rstrip("/")
        # Harbor gives Anthropic's address as its SDK takes it, without the version.
        if api == "anthropic" and not base_url.endswith("/v1"):
            base_url += "/v1"
        provider = {"base_url": base_url, "api": api, "model": connection.model_id}
        if connection.api_key:
            provider["api_key_env"] = KEY_VARIABLE
        servers: dict[str, Any] = {}
        for server in self.mcp_servers:
            if server.transport == "sse":
                raise ValueError(f"The MCP server {server.name} must be a command or a streamable HTTP server.")
            servers[server.name] = {"url": server.url} if server.url else server.model_dump(include={"command", "args"})
        return {
            "provider": "harbor",
            "providers": {"harbor": provider},
            "mcp": servers,
            "deny": ["web_fetch", "web_search", "package_search"] if self.options.disable_web_search else [],
            "timeout_limits": {"total_s": MAX_TURN_SECONDS},
        }

    async def upload_text(self, environment: BaseEnvironment, text: str, name: str) -> None:
        await self._upload_config_text(environment, content=text, remote_path=f"{FOLDER}/home/{name}", filename=name)

    @override
    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        await self.upload_text(environment, instruction, "task.txt")
        logs = shlex.quote(str(self.environment_logs_dir))
        variables = {"CODER_TUI_HOME": f"{FOLDER}/home"}
        command = (
            f"echo $$ > {FOLDER}/home/pid; exec {PROGRAM} exec - --disposable --json {self.build_cli_flags()} "
            f"< {FOLDER}/home/task.txt > {logs}/report.json 2> {logs}/progress.txt"
        )
        try:
            result = await environment.exec(command, env={**variables, **self.model_connection.env})
        except BaseException:
            await self.stop(environment)
            raise
        finally:
            newest = f"$({PROGRAM} session list --all | head -n 1 | cut -d ' ' -f 1)"
            export = f'{PROGRAM} session export "{newest}" --format atif > {logs}/trajectory.json'
            await environment.exec(f"{export} || rm -f {logs}/trajectory.json", env=variables)
        if result.return_code not in EXIT_CODES_WITH_REPORT:
            await self.exec_as_agent(environment, f"tail -n 20 {logs}/progress.txt; exit {result.return_code}")
        await self.raise_if_provider_failed(environment)

    async def stop(self, environment: BaseEnvironment) -> None:
        """Ends a run whose time is up, so that it changes nothing while the tests run. Its servers stay up."""
        await environment.exec(
            f"pid=$(cat {FOLDER}/home/pid) && kill $pid && "
            f"for _ in $(seq {MAX_STOP_SECONDS}); do sleep 1; kill -0 $pid 2>/dev/null || break; done"
        )

    async def raise_if_provider_failed(self, environment: BaseEnvironment) -> None:
        """An outage or a bad key is an error that Harbor can retry, and not a task that the agent has failed."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch) / "report.json"
            await environment.download_file(str(self.environment_logs_dir / "report.json"), copy)
            report = json.loads(copy.read_text())
        if report["provider_failed"]:
            # Harbor tells the kinds of error apart by a failed command's output.
            await self.exec_as_agent(environment, f"echo {shlex.quote(' '.join(report['blockers']))}; exit 3")

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        path = self.logs_dir / "trajectory.json"
        if not path.exists():
            return
        trajectory = json.loads(path.read_text())
        totals = trajectory["final_metrics"]
        context.n_input_tokens = totals["total_prompt_tokens"]
        context.n_cache_tokens = totals["total_cached_tokens"]
        context.n_output_tokens = totals["total_completion_tokens"]
        context.cost_usd = totals["total_cost_usd"]
        if reports := trajectory["extra"]["reports"]:
            context.metadata = {field: reports[-1][field] for field in ("status", "verdict", "stop_reason")}


def find_binary(given: str | None, scratch: Path) -> Path:
    """Returns the binary to upload. One in a wheel is first unpacked into `scratch`."""
    found = given or shutil.which("coder-tui")
    if found is None or not (path := Path(found).expanduser()).is_file():
        raise FileNotFoundError(f"There is no {found or 'coder-tui on PATH'}; pass --ak binary=PATH.")
    if path.suffix != ".whl":
        return path.resolve()
    with zipfile.ZipFile(path) as wheel:
        for name in wheel.namelist():
            if name.endswith(".data/scripts/coder-tui"):
                return Path(wheel.extract(name, scratch))
    raise ValueError(f"{path} is not a wheel of coder-tui.")
