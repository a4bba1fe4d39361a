"""Writes more.jsonl: python ask_spark.py EXPRESSIONS > more.jsonl

EXPRESSIONS has one SQL expression a line, or is an earlier more.jsonl. Needs pyspark and Java.
Each optimised plan is applied to one row at a time, so an error on one row leaves the others their answers.
"""
import json
import pathlib
import sys

from pyspark.sql import SparkSession

here = pathlib.Path(__file__).parent
spark = (SparkSession.builder.master("local[1]")
         .config("spark.sql.ansi.enabled", "true").config("spark.sql.session.timeZone", "UTC")
         .config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false")
         .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate())
spark.sparkContext.setLogLevel("OFF")
columns = json.loads((here / "columns.json").read_text())
frame = spark.read.schema(", ".join(f"`{n}` {t}" for n, t in columns.items())).json(str(here / "rows.jsonl"))
frame.createOrReplaceTempView("t")
rows = list(frame._jdf.queryExecution().executedPlan().executeCollect())
output = frame._jdf.queryExecution().analyzed().output()
projection = spark._jvm.org.apache.spark.sql.catalyst.expressions.UnsafeProjection


def ask(sql):
    try:
        plan = spark._jsparkSession.sql(f"SELECT CAST(({sql}\n) AS STRING) FROM t").queryExecution()
        plan.assertAnalyzed()
    except Exception:
        return {"refused": True}
    try:
        project = plan.optimizedPlan().projectList()
        run = projection.create(project, output)
        run.initialize(0)
    except Exception:
        return {"values": ["!"]}
    values = []
    for row in rows[:1] if project.head().references().isEmpty() else rows:
        try:
            result = run.apply(row)
            values.append(None if result.isNullAt(0) else result.getString(0))
        except Exception:
            values.append("!")
    letters = {"true": "T", "false": "F", None: "N", "!": "E"}
    if len(values) > 1 and all(v in letters for v in values):
        return {"outcomes": "".join(letters[v] for v in values)}
    return {"values": values}


for line in pathlib.Path(sys.argv[1]).read_text().splitlines():
    sql = json.loads(line)["sql"] if line.startswith("{") else line
    print(json.dumps({"sql": sql, **ask(sql)}, ensure_ascii=False, separators=(",", ":")), flush=True)
spark.stop()
