"""HDFS and YARN on loopback, from Hadoop's minicluster."""

import os
import shutil
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from py4j.protocol import Py4JJavaError

from tests.lake.platforms.jars import SPARK_HOME, class_path

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
HADOOP_SETTINGS = {
    "dfs.replication": "1",
    "yarn.bind-host": "127.0.0.1",
    "yarn.nodemanager.bind-host": "127.0.0.1",
    "yarn.resourcemanager.bind-host": "127.0.0.1",
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
    "yarn.nodemanager.vmem-check-enabled": "false",
    "yarn.nodemanager.pmem-check-enabled": "false",
    "yarn.minicluster.yarn.nodemanager.resource.memory-mb": "16384",
    "yarn.scheduler.maximum-allocation-mb": "16384",
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": "100",
    "yarn.scheduler.capacity.maximum-am-resource-percent": "1",
}
SPARK_DEFAULTS = {
    "spark.yarn.jars": f"local:{SPARK_HOME}/jars/*",
    "spark.executor.instances": "1",
    "spark.yarn.am.waitTime": "900s",
    "spark.ui.enabled": "false",
    "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
    "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
    **{f"spark.{role}.defaultJavaOptions": QUICK_JAVA for role in ("driver", "executor")},
}


@dataclass
class Cluster:
    folder: Path
    process: psutil.Process
    hadoop: object
    files: object

    @property
    def environment(self):
        """That of a shell on one of the cluster's machines."""
        return dict.fromkeys(["HADOOP_CONF_DIR", "SPARK_CONF_DIR"], self.folder / "conf")

    def put(self, local, path):
        self.files.copyFromLocalFile(self.hadoop.fs.Path(str(local)), self.hadoop.fs.Path(path))

    def get(self, path, local):
        self.files.copyToLocalFile(False, self.hadoop.fs.Path(path), self.hadoop.fs.Path(str(local)), True)
        return local

    def permissions(self, path):
        return self.files.getFileStatus(self.hadoop.fs.Path(path)).getPermission().toString()

    def drivers_logs(self):
        """What the driver printed in each attempt at the latest application."""
        latest = max(path.name for path in self.folder.glob("**/*logDir*/application_*"))
        return [log.read_text() for log in self.folder.glob(f"**/*logDir*/{latest}/container_*_000001/stdout")]

    def addresses_in_use(self):
        addresses = set()
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                addresses |= {
                    end.ip for found in process.net_connections() for end in (found.laddr, found.raddr) if end
                }
        return addresses


@contextmanager
def minicluster(folder):
    jars = [*Path(class_path("minicluster")).parent.iterdir(), *SPARK_HOME.glob("jars/hadoop-client-*")]
    for library in ("slf4j", "log4j", "jcl-over", "commons-logging", "jakarta.activation", "javax.servlet"):
        jars += SPARK_HOME.glob(f"jars/{library}*")
    java = Path(shutil.which("java")).resolve()
    options = [*QUICK_JAVA.split(), "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true"]
    with (folder / "minicluster.log").open("w") as log:
        port, server = launch_gateway(
            classpath=os.pathsep.join(map(str, jars)),
            javaopts=[*options, f"-Dtest.build.data={folder}", f"-Djava.io.tmpdir={folder}"],
            java_path=str(java),
            cwd=folder,
            redirect_stdout=log,
            redirect_stderr=log,
            die_on_exit=True,
            return_proc=True,
        )
        process = psutil.Process(server.pid)
        # Else Py4J would try to free each of its objects in the JVM that has been killed.
        jvm = JavaGateway(gateway_parameters=GatewayParameters(port=port, enable_memory_management=False)).jvm
        try:
            yield _started(jvm, folder, process, java.parents[1])
        except Py4JJavaError as error:
            raise RuntimeError(str(error)) from None  # while the JVM is there to describe it
        finally:
            for member in (*process.children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def _started(jvm, folder, process, java_home):
    hadoop = jvm.org.apache.hadoop
    settings = hadoop.yarn.conf.YarnConfiguration()
    for key, value in (HADOOP_SETTINGS | {"yarn.nodemanager.admin-env": f"JAVA_HOME={java_home}"}).items():
        settings.set(key, value)
    hdfs = hadoop.hdfs.MiniDFSCluster.Builder(settings).build()
    yarn = hadoop.yarn.server.MiniYARNCluster("yarn", 1, 1, 1)
    yarn.init(settings)
    yarn.start()
    assert yarn.waitForNodeManagersToConnect(600_000)
    while yarn.getConfig().get("yarn.resourcemanager.address").endswith(":0"):
        time.sleep(0.1)

    (folder / "conf").mkdir()
    site = jvm.java.io.FileOutputStream(str(folder / "conf/core-site.xml"))
    for_clients = hadoop.conf.Configuration(yarn.getConfig())
    for_clients.set("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.ScriptBasedMapping")  # as is usual
    for_clients.writeXml(site)
    site.close()
    shutil.copy(folder / "conf/core-site.xml", folder / "conf/yarn-site.xml")
    (folder / "conf/spark-defaults.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in SPARK_DEFAULTS.items())
    )
    return Cluster(folder, process, hadoop, hdfs.getFileSystem())
