"""A driver that runs one query, and then stays, so that its Spark UI has something to show."""

import time

from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
spark.sql("select id % 3 as rest, count(*) from range(100) group by rest").collect()
print("The driver is ready", flush=True)
time.sleep(3600)
