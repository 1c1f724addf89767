# frozen_string_literal: true

# What a version 3 backend, a class `Hiera::Backend::NAME_backend`, uses of the hiera gem.
class Hiera
  class Error < StandardError; end
  class InvalidConfigurationError < Error; end

  class << self
    def debug(_message); end

    def warn(message)
      Puppet.warning(message)
    end

    def version
      '3.10.0'
    end
  end

  # The configuration file, with symbols for keys.
  module Config
    class << self
      attr_accessor :all

      def [](key)
        all[key]
      end

      def include?(key)
        all.include?(key)
      end
    end
  end

  class Filecache
    def initialize
      @files = {}
    end

    def read_file(path, expected_type = Object)
      @files[path] ||= block_given? ? yield(File.read(path)) : File.read(path)
      return @files[path] if @files[path].is_a?(expected_type)

      raise TypeError, "#{path} does not hold a #{expected_type}"
    end

    def read(path, expected_type = Object, _default = nil, &parse)
      read_file(path, expected_type, &parse)
    end
  end

  module Backend
    class << self
      attr_accessor :lookup_context

      def datadir(backend, scope)
        parse_string(Config[backend.to_sym].to_h.fetch(:datadir), scope)
      end

      def datafile(backend, scope, source, extension)
        path = File.join(datadir(backend, scope), "#{source}.#{extension}")
        path if File.exist?(path)
      end

      def datasources(scope, override = nil, hierarchy = nil)
        [override, hierarchy || Config[:hierarchy] || 'common'].flatten.compact.each do |level|
          source = parse_string(level, scope)
          yield source unless source.empty? || source.match?(%r{\A/|//|/\z})
        end
      end

      def datasourcefiles(backend, scope, extension, override = nil, hierarchy = nil)
        datasources(scope, override, hierarchy) do |source|
          path = datafile(backend, scope, source, extension)
          yield source, path if path
        end
      end

      def parse_answer(data, _scope, _extra_data = {}, _context = nil)
        lookup_context.interpolate(data)
      end
      alias parse_string parse_answer

      # `left` comes from the lower level.
      def merge_answer(left, right, resolution_type = nil)
        behavior = resolution_type[:behavior] if resolution_type.is_a?(Hash)
        behavior = (behavior || Config[:merge_behavior] || 'native').to_s
        raise Error, "pushcm has no '#{behavior}' merge for this backend" if behavior != 'native'

        left.merge(right)
      end
    end
  end
end

module Pushcm
  module Hiera3
    @backends = {}

    class << self
      # The value in an array, which is empty if the backend lacks the key.
      def lookup(scope, name, path, config, key, resolution_type, lookup_context)
        outer = [Hiera::Config.all, Hiera::Backend.lookup_context]
        Hiera::Config.all = symbolize(config)
        Hiera::Backend.lookup_context = lookup_context
        @backends[name] ||= create(name, path)
        ask_backend(@backends[name], [key, scope, nil, resolution_type&.to_sym])
      ensure
        Hiera::Config.all, Hiera::Backend.lookup_context = outer
      end

      private

      def create(name, path)
        Loading.run(path)
        Hiera::Backend.const_get("#{name.capitalize}_backend").new
      end

      # A backend for Hiera 1 takes no context, and gives nil for a key that it lacks.
      def ask_backend(backend, arguments)
        return [backend.lookup(*arguments)].compact if backend.method(:lookup).arity == 4

        context = { recurse_guard: nil, order_override: nil }
        catch(:no_such_key) { return [backend.lookup(*arguments, context)] }
        []
      end

      def symbolize(value)
        return value unless value.is_a?(Hash)

        value.to_h { |key, item| [key.to_s.delete_prefix(':').to_sym, symbolize(item)] }
      end
    end
  end
end
