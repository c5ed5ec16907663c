// Loads a C# program and answers calls of its methods. See docs/languages.md.
using System.Collections;
using System.Diagnostics;
using System.Numerics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text;
using System.Text.RegularExpressions;
using Microsoft.Win32.SafeHandles;

sealed class Stopped(string why, string detail = "") : Exception(detail)
{
    public string Why => why;
}

sealed class AssertionException(string message) : Exception(message);

/// <summary>By default a failed Debug.Assert ends the process.</summary>
sealed class ThrowingListener : TraceListener
{
    public override void Write(string? message) { }
    public override void WriteLine(string? message) { }
    public override void Fail(string? message, string? detail) => throw new AssertionException(message ?? "");
}

static class Driver
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static
        | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    static readonly StreamReader Requests = new(new FileStream(new SafeFileHandle(3, false), FileAccess.Read));
    static readonly StreamWriter Replies = new(new FileStream(new SafeFileHandle(4, false), FileAccess.Write));

    static int Main(string[] arguments)
    {
        Trace.Listeners.Clear();
        Trace.Listeners.Add(new ThrowingListener());
        // The console looks for a terminal's description when it is first used, which is no effect.
        Console.SetOut(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
        Console.SetIn(new StreamReader(Console.OpenStandardInput()));
        Console.Write("");
        // In a context of its own, as both assemblies have the same name.
        var context = new AssemblyLoadContext("program");
        var folder = Path.GetDirectoryName(arguments[0])!;
        context.Resolving += (_, name) => Path.Combine(folder, name.Name + ".dll") is var path
            && File.Exists(path) ? context.LoadFromAssemblyPath(path) : null;
        var program = context.LoadFromAssemblyPath(arguments[0] + ".dll");
        Send("{}");
        try
        {
            if (Receive() is not { } wanted) return RunWhole(program);
            var methods = Find(program, (string)wanted[0]!);
            Send("{}");
            Serve(methods);
        }
        catch (Exception error)
        {
            Send(Failure(error));
        }
        return 1;
    }

    static void Serve(List<MethodInfo> methods)
    {
        var instances = new Dictionary<Type, object?>();
        while (Receive() is { } given)
        {
            try
            {
                var (method, arguments) = Choose(methods, given);
                var type = method.DeclaringType!;
                if (!method.IsStatic && !instances.ContainsKey(type)) instances[type] = InstanceOf(type);
                var before = Array.ConvertAll(arguments, StateOf);
                var reply = ReplyTo(method, instances.GetValueOrDefault(type), arguments);
                var changed = arguments.Select(StateOf)
                    .Select((each, place) => each == before[place] ? null : $"\"{place}\":{each}").OfType<string>();
                Send(reply[..^1] + ",\"changed\":{" + string.Join(',', changed) + "}}");
            }
            catch (Exception error)
            {
                Send(Failure(error));
            }
        }
    }

    static string ReplyTo(MethodInfo method, object? instance, object?[] arguments)
    {
        try
        {
            return "{\"value\":" + Json.Write(Call(method, instance, arguments), 0) + "}";
        }
        catch (Exception error)
        {
            return Failure(error);
        }
    }

    /// <summary>Of a collection. One that has no JSON form any more is null.</summary>
    static string StateOf(object? argument)
    {
        try
        {
            return argument is IEnumerable and not string ? Json.Write(argument, 0) : "null";
        }
        catch (Stopped)
        {
            return "null";
        }
    }

    static int RunWhole(Assembly program)
    {
        var main = program.EntryPoint ?? Find(program, "main").Find(method => method.IsStatic)
            ?? throw new Stopped("missing function");
        object?[] arguments = main.GetParameters().Length == 0 ? [] : [Array.Empty<string>()];
        return Call(main, null, arguments) as int? ?? Environment.ExitCode;
    }

    /// <summary>Public methods come first, and of those the static ones.</summary>
    static List<MethodInfo> Find(Assembly program, string wanted)
    {
        var found = new List<MethodInfo>();
        var methods = program.GetTypes().SelectMany(type => type.GetMethods(Any));
        foreach (var method in methods.Where(method => !method.IsAbstract))
        {
            var name = method.Name;
            // A function among top-level statements is compiled as <<Main>$>g__NAME|0_0.
            if (name.StartsWith("<<Main>$>g__")) name = name[12..name.IndexOf('|')];
            if (name.Replace("_", "").ToLowerInvariant() == wanted) found.Add(method);
        }
        if (found.Count == 0) throw new Stopped("missing function");
        return found.OrderBy(method => (method.IsPublic ? 0 : 2) + (method.IsStatic ? 0 : 1)).ToList();
    }

    /// <summary>Of the overloads that the arguments fit, the first that widens the fewest.</summary>
    static (MethodInfo, object?[]) Choose(List<MethodInfo> methods, List<object?> given)
    {
        (MethodInfo, object?[])? best = null;
        var (why, fewest) = ("", int.MaxValue);
        foreach (var each in methods)
        {
            try
            {
                var method = each.IsGenericMethodDefinition ? Instantiated(each, given) : each;
                if (method.ContainsGenericParameters) throw new FormatException("its class is generic");
                var arguments = Json.Arguments(method, given);
                var widened = given.Zip(arguments).Count(pair => Json.IsWidened(pair.First, pair.Second));
                if (widened < fewest) (best, fewest) = ((method, arguments), widened);
            }
            catch (Exception error)
            {
                why = error.Message;
            }
        }
        return best ?? throw new Stopped("wrong arguments", why);
    }

    static MethodInfo Instantiated(MethodInfo method, List<object?> given)
    {
        var leaf = given.FirstOrDefault();
        while (leaf is List<object?> list) leaf = list.FirstOrDefault();
        var type = Json.Read(leaf, typeof(object))?.GetType() ?? typeof(int);
        return method.MakeGenericMethod(method.GetGenericArguments().Select(_ => type).ToArray());
    }

    static object? InstanceOf(Type type)
    {
        try
        {
            return Activator.CreateInstance(type, nonPublic: true);
        }
        catch (Exception error)
        {
            throw new Stopped("missing function", $"a {type.Name} cannot be made: {error.Message}");
        }
    }

    static object? Call(MethodInfo method, object? instance, object?[] arguments)
    {
        var value = method.Invoke(instance, BindingFlags.DoNotWrapExceptions, null, arguments, null);
        var type = method.ReturnType;
        if (value != null && type.Name.StartsWith("ValueTask")) value = type.GetMethod("AsTask")!.Invoke(value, null);
        if (value is not Task task) return value;
        task.GetAwaiter().GetResult();
        return type.IsGenericType ? task.GetType().GetProperty("Result")!.GetValue(task) : null;
    }

    static string Failure(Exception error)
    {
        static string Stop(string why, string detail) =>
            $"{{\"stopped\":\"{why}\",\"detail\":{Json.Quoted(detail)}}}";
        if (error is Stopped stopped) return Stop(stopped.Why, stopped.Message);
        if (error is OutOfMemoryException) return Stop("memory", "");
        // As in a language whose programs run as they load, this is not the answer of a call.
        if (error is TypeInitializationException) return Stop("crash", error.GetBaseException().Message);
        var bases = new List<string>();
        for (var type = error.GetType().BaseType!; type != typeof(object); type = type.BaseType!) bases.Add(type.Name);
        var details = "\"bases\":" + Json.Quoted(string.Join(' ', bases));
        if (error is ArgumentException { ParamName: { } name }) details += ",\"parameter\":" + Json.Quoted(name);
        // A type of the program's own, or of its libraries, may say more.
        var own = error.GetType().Namespace?.Split('.')[0] != "System";
        foreach (var each in own ? error.GetType().GetFields(Any & ~BindingFlags.Static) : [])
            if (each.GetValue(error) is (string or int or long) and var said)
                details += $",{Json.Quoted(each.Name.Split('>')[0].Trim('<', '_').ToLowerInvariant())}:{Json.Quoted($"{said}")}";
        var (kind, message) = (Json.Quoted(error.GetType().Name), Json.Quoted(error.Message));
        return "{\"raised\":{\"type\":" + kind + ",\"message\":" + message + ",\"details\":{" + details + "}}}";
    }

    static List<object?>? Receive() => Requests.ReadLine() is { } line ? (List<object?>?)Json.Parse(new(line)) : null;

    static void Send(string reply)
    {
        Console.Out.Flush();
        Replies.WriteLine(reply);
        Replies.Flush();
    }
}

/// <summary>System.Text.Json knows no NaN, tuple or large integer, and is slow to start.</summary>
static class Json
{
    const int MaxDepth = 64;

    sealed record Number(string Text)
    {
        public bool IsWhole => Text.TrimStart('-').All(char.IsAsciiDigit);
    }

    /// <summary>Requests are well formed and ASCII.</summary>
    public static object? Parse(StringReader rest)
    {
        bool Took(char wanted) => rest.Peek() == wanted && rest.Read() > 0;
        while (Took(' ') || Took(',') || Took(':')) { }
        var text = new StringBuilder();
        if (Took('"'))
        {
            while (!Took('"')) (Took('\\') ? text.Append('\\') : text).Append((char)rest.Read());
            return text.ToString() is var raw && raw.Contains('\\') ? Regex.Unescape(raw) : raw;
        }
        if (Took('['))
        {
            var items = new List<object?>();
            while (!Took(']')) items.Add(Parse(rest));
            return items;
        }
        if (Took('{'))
        {
            var entries = new Dictionary<string, object?>();
            while (!Took('}')) entries[(string)Parse(rest)!] = Parse(rest);
            return entries;
        }
        while (rest.Peek() is not (',' or ']' or '}' or -1)) text.Append((char)rest.Read());
        return text.ToString() switch { "null" => null, "true" => true, "false" => false, var word => new Number(word) };
    }

    public static bool IsWidened(object? json, object? value) =>
        json is Number { IsWhole: true } ? value is not int : json is Number && value is not double;

    public static object?[] Arguments(MethodBase method, List<object?> given)
    {
        var parameters = method.GetParameters();
        var last = parameters.Length - 1;
        if (last >= 0 && given.Count >= last && parameters[last].IsDefined(typeof(ParamArrayAttribute))
            && !(given.Count == last + 1 && given[last] is null or List<object?>))
            given = [.. given.Take(last), given.Skip(last).ToList()];
        var needed = parameters.Count(each => !each.IsOptional && !each.IsOut);
        if (given.Count < needed || given.Count > parameters.Length)
            throw new FormatException($"it takes {parameters.Length} arguments, not {given.Count}");
        return parameters
            .Select((each, place) => place < given.Count ? Read(given[place], each.ParameterType) : each.IsOut ? null : Type.Missing)
            .ToArray();
    }

    /// <summary>Throws if the data does not fit the type.</summary>
    public static object? Read(object? json, Type type)
    {
        if (type.IsByRef) type = type.GetElementType()!;
        var inner = Nullable.GetUnderlyingType(type);
        if (json is null && (inner != null || !type.IsValueType)) return null;
        type = inner ?? type;
        var kinds = type.GetGenericArguments();
        switch (json)
        {
            case Number number when type == typeof(object):
                if (!number.IsWhole) return double.Parse(number.Text);
                return int.TryParse(number.Text, out var small) ? (object)small : long.Parse(number.Text);
            case Number number when type == typeof(BigInteger):
                return BigInteger.Parse(number.Text);
            case Number number when type == typeof(decimal):
                return decimal.Parse(number.Text, System.Globalization.NumberStyles.Float);
            case Number number when type.IsEnum:
                return Enum.Parse(type, number.Text);
            case Number number when type.IsPrimitive && type != typeof(char):
                return Convert.ChangeType(number.Text, type);
            case string text when type == typeof(char):
                return char.Parse(text);
            case string text when type.IsEnum:
                return Enum.Parse(type, text, ignoreCase: true);
            case string or bool when type.IsInstanceOfType(json):
                return json;
            case List<object?> items when typeof(ITuple).IsAssignableFrom(type) && items.Count == kinds.Length:
                return Activator.CreateInstance(type, items.Select((each, place) => Read(each, kinds[place])).ToArray());
            case List<object?> rows when type.IsArray && type.GetArrayRank() == 2:
                var cells = rows.Cast<List<object?>>().ToList();
                var grid = Array.CreateInstance(type.GetElementType()!, cells.Count, cells.FirstOrDefault()?.Count ?? 0);
                for (var row = 0; row < cells.Count; row++)
                    for (var column = 0; column < cells[row].Count; column++)
                        grid.SetValue(Read(cells[row][column], type.GetElementType()!), row, column);
                return grid;
            case List<object?> items when type != typeof(string):
                var element = type.GetElementType() ?? kinds.FirstOrDefault() ?? typeof(object);
                var array = Array.CreateInstance(element, items.Count);
                for (var place = 0; place < items.Count; place++) array.SetValue(Read(items[place], element), place);
                if (type.IsArray) return array;
                var collection = type.Name.Contains("Set`") ? typeof(HashSet<>) : typeof(List<>);
                return Activator.CreateInstance(Concrete(type, collection, element), [array]);
            case Dictionary<string, object?> entries when type == typeof(object) || type.Name.Contains("Dictionary`"):
                kinds = kinds.Length == 2 ? kinds : [typeof(string), typeof(object)];
                var map = (IDictionary)Activator.CreateInstance(Concrete(type, typeof(Dictionary<,>), kinds))!;
                foreach (var (key, value) in entries) map[Convert.ChangeType(key, kinds[0])] = Read(value, kinds[1]);
                return map;
        }
        throw new FormatException($"an argument is no {type.Name}");
    }

    static Type Concrete(Type type, Type usual, params Type[] kinds) =>
        usual.MakeGenericType(kinds) is var made && type.IsAssignableFrom(made) ? made : type;

    public static string Write(object? value, int depth)
    {
        if (depth > MaxDepth) throw new Stopped("value that is not JSON", "it is nested too deeply");
        string Inner(object? each) => Write(each, depth + 1);
        string List(IEnumerable<object?> items) => "[" + string.Join(',', items.Select(Inner)) + "]";
        string Map(IEnumerable<(object, object?)> entries) => "{" + string.Join(',', entries.Select(entry =>
            (Inner(entry.Item1) is var key && key[0] == '"' ? key : Quoted(key)) + ":" + Inner(entry.Item2))) + "}";
        switch (value)
        {
            case null: return "null";
            case bool truth: return truth ? "true" : "false";
            case string or char or Enum: return Quoted(value.ToString()!);
            case double or float:
                var text = value.ToString()!;
                return text.TrimStart('-').All(char.IsAsciiDigit) ? text + ".0" : text;
            case sbyte or byte or short or ushort or int or uint or long or ulong or decimal or Int128 or UInt128:
                return value.ToString()!;
            case ITuple tuple: return List(Enumerable.Range(0, tuple.Length).Select(place => tuple[place]));
            case IDictionary map: return Map(map.Keys.Cast<object>().Select(key => (key, map[key])));
            case Array { Rank: 2 } grid:
                return List(Enumerable.Range(0, grid.GetLength(0)).Select(row =>
                    Enumerable.Range(0, grid.GetLength(1)).Select(column => grid.GetValue(row, column))));
            case IEnumerable set when value.GetType().Name == "HashSet`1":
                return List(set.Cast<object?>().OrderBy(each => each as IComparable ?? Inner(each)));
            case IEnumerable items: return List(items.Cast<object?>());
        }
        var type = value.GetType();
        if (type.FullName == "System.Numerics.BigInteger") return value.ToString()!;
        if (type.Name == "KeyValuePair`2") return List(type.GetProperties().Select(each => each.GetValue(value)));
        if (value is Delegate || type.Namespace?.Split('.')[0] == "System")
            throw new Stopped("value that is not JSON", $"it is a {type.Name}");
        const BindingFlags Own = BindingFlags.Public | BindingFlags.Instance;
        var properties = type.GetProperties(Own).Where(each => each.CanRead && each.GetIndexParameters().Length == 0);
        try
        {
            return Map(type.GetFields(Own).Select(each => ((object)each.Name, each.GetValue(value)))
                .Concat(properties.Select(each => ((object)each.Name, each.GetValue(value)))));
        }
        catch (TargetInvocationException)
        {
            throw new Stopped("value that is not JSON", $"a property of its {type.Name} cannot be read");
        }
    }

    public static string Quoted(string text)
    {
        var quoted = new StringBuilder("\"");
        foreach (var c in text)
            _ = c is < ' ' or > '~' or '"' or '\\' ? quoted.Append($"\\u{(int)c:x4}") : quoted.Append(c);
        return quoted.Append('"').ToString();
    }
}
