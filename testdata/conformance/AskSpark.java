import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.Function;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.plans.logical.*;
import org.apache.spark.sql.execution.QueryExecution;
import scala.collection.immutable.Seq;

/**
 * Prints the lines of more.jsonl for the SQL expressions on standard input; see ../README.md. Each optimised plan is
 * applied to one row at a time, so that an error on one row leaves the others their answers.
 */
public class AskSpark {
  public static void main(String[] args) throws Exception {
    SparkSession spark = SparkSession.builder().master("local[1]")
        .config("spark.sql.ansi.enabled", "true").config("spark.sql.session.timeZone", "UTC")
        .config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate();
    spark.sparkContext().setLogLevel("OFF");
    ObjectMapper json = new ObjectMapper();
    StringJoiner columns = new StringJoiner(", ");
    json.readTree(new File("columns.json")).properties().forEach(c -> columns.add("`" + c.getKey() + "` " + c.getValue().asText()));
    spark.read().schema(columns.toString()).json("rows.jsonl").createOrReplaceTempView("t");
    InternalRow[] rows = spark.table("t").queryExecution().executedPlan().executeCollect();

    PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String sql; (sql = in.readLine()) != null; ) {
      ObjectNode answer = json.createObjectNode().put("sql", sql);
      try {
        List<String> values = ask(spark.sql("SELECT CAST((" + sql + "\n) AS STRING) FROM t").queryExecution(), rows);
        List<String> truths = Arrays.asList("true", "false", null, "!");
        if (values.size() > 1 && truths.containsAll(values)) {
          answer.put("outcomes", String.join("", values.stream().map(v -> "" + "TFNE".charAt(truths.indexOf(v))).toList()));
        } else {
          values.forEach(answer.putArray("values")::add);
        }
      } catch (Exception e) {
        if (!(e instanceof org.apache.spark.SparkThrowable) && !(e instanceof ArithmeticException)) throw e;
        if (e instanceof AnalysisException) answer.put("refused", true);
        else answer.putArray("values").add("!"); // a constant that fails
      }
      out.println(answer);
    }
    spark.stop();
  }

  @SuppressWarnings("unchecked")
  static Function<InternalRow, InternalRow> compile(LogicalPlan plan) {
    if (!(plan instanceof Project project)) return row -> row;
    Seq<Expression> select = (Seq<Expression>) (Seq<?>) project.projectList();
    UnsafeProjection run = UnsafeProjection$.MODULE$.create(select, project.child().output());
    run.initialize(0);
    return compile(project.child()).andThen(run::apply);
  }

  static List<String> ask(QueryExecution query, InternalRow[] rows) {
    Function<InternalRow, InternalRow> run = compile(query.optimizedPlan());
    List<String> values = new ArrayList<>();
    boolean constant = ((Project) query.analyzed()).references().isEmpty();
    for (InternalRow row : constant ? Arrays.copyOf(rows, 1) : rows) {
      try {
        InternalRow result = run.apply(row);
        values.add(result.isNullAt(0) ? null : result.getString(0));
      } catch (Exception e) {
        values.add("!");
        run = compile(query.optimizedPlan()); // an error can leave the generated code in a bad state
      }
    }
    return values;
  }
}
