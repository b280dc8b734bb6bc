"""Starts a pod's containers as its manifest describes them, on a node that is a folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from commands import output_of
from containers import Container, Json, Spec, bind
from images import Image


class Node:
    """Knows images, commands, variables, volumes and security contexts, and no more."""

    def __init__(self, folder: Path, images: Mapping[str, Image]) -> None:
        self._folder = folder
        self._images = images

    def start(self, pod: Json) -> Container:
        """Runs the init containers of a pod's `spec` to their end, and starts its container."""
        volumes = {volume["name"]: self._volume(volume) for volume in pod.get("volumes", [])}
        for container in pod.get("initContainers", []):
            with Container(self._spec(pod, container, volumes), self._folder) as running:
                output_of(running.wait())
        (container,) = pod["containers"]
        return Container(self._spec(pod, container, volumes), self._folder)

    def _volume(self, volume: Json) -> Path:
        if "emptyDir" in volume:
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            folder.chmod(0o777)
            return folder
        folder = self._folder / str(volume["hostPath"]["path"]).lstrip("/")
        if volume["hostPath"]["type"] == "DirectoryOrCreate":
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        return folder

    def _spec(self, pod: Json, container: Json, volumes: Mapping[str, Path]) -> Spec:
        image = self._images[container["image"]]
        security = pod.get("securityContext", {}) | container.get("securityContext", {})
        uid, gid = map(int, image.config.get("User", "0:0").split(":"))
        command = container.get("command") or image.config["Entrypoint"]
        return Spec(
            root=image.root,
            command=command + container.get("args", []),
            env=dict(row.split("=", 1) for row in image.config["Env"])
            | {row["name"]: row["value"] for row in container.get("env", [])},
            cwd=image.config.get("WorkingDir", "/"),
            uid=security.get("runAsUser", uid),
            gid=security.get("runAsGroup", gid),
            groups=security.get("supplementalGroups", []),
            capabilities=security.get("capabilities", {}).get("add", []),
            mounts=[
                bind(volumes[row["name"]], row["mountPath"], writable=not row.get("readOnly"))
                for row in container.get("volumeMounts", [])
            ],
            read_only=security.get("readOnlyRootFilesystem", False),
            no_new_privileges=not security.get("allowPrivilegeEscalation", True),
            seccomp="seccompProfile" in security,
        )
